package history

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// twice has Redis run every script again, as after a lost reply.
type twice struct{}

func (twice) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (twice) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (twice) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		if strings.HasPrefix(commands[0].Name(), "eval") {
			_ = next(ctx, commands) // the second reply is the one that counts
		}
		return next(ctx, commands)
	}
}

func TestScriptsThatRunTwiceCountOnce(t *testing.T) {
	t.Parallel()
	client := dial(t, testkit.Redis(t).URL())
	client.AddHook(twice{})
	for name, run := range map[string]func(*world){
		"refusals": refusalsAddUpAndExpire, "traffic": trafficOverTime, "feed": theFeedFollowsACursor,
		"abuse": abuseIsRaisedOnce, "reports": aReportIsTakenOnce,
	} {
		t.Run(name, func(t *testing.T) {
			config := Config{Retention: time.Hour, AbuseLimit: 100}
			if name == "traffic" {
				config.Retention = MaxWindow
			}
			run(newWorld(t, client, config))
		})
	}
}

func TestWhatCannotBeWrittenIsCounted(t *testing.T) {
	t.Parallel()
	client := dial(t, testkit.Redis(t).URL())
	w := newWorld(t, client, Config{})
	for range maxEvents + 7 {
		w.n1.Event(&api.Activity{Kind: "clear"})
	}
	refuse(w.n1, "eu", "p1", tooFar, 3)
	testkit.Must(t, client.ConfigSet(w.ctx, "maxmemory", "1").Err())
	w.n1.write(w.ctx)
	w.want("dropped", []int64{w.full, w.failed - eventsPerWrite}, "[7 3]")
}

// The fixture is never made again: a Redis that an earlier version wrote to must
// keep its meaning.
func TestFormat1IsStillRead(t *testing.T) {
	t.Parallel()
	w := newWorld(t, dial(t, testkit.Redis(t).URL()), Config{AbuseLimit: 10})
	testkit.RestoreRedis(t, w.client, "testdata/format1.txt", w.config.Prefix)
	w.now += time.Second
	refuse(w.n1, "eu", "p1", tooFar, 20)
	refuse(w.n1, "eu", "p2", tooFar, 8)
	w.write(0)

	w.want("refusals", w.refusals("p1"), "eu 7 enforced too_far x32 (one of 20); us 7 shadow too_far x2 (one of 2)")
	w.want("abuse", []any{len(w.abuses), w.abuses[0].Identity, w.abuses[0].Refusals}, "[1 p2 11]")
	identities, err := w.IdentitiesWithAlias(w.ctx, "ZOË")
	testkit.Must(t, err)
	p1 := w.player("p1")
	w.want("the player", []any{identities, p1.Aliases, p1.Moves[0].Activity.GetConnection(), p1.AbuseAt.Equal(toTime(epoch))}, "[[p1] [Zoë] c1 true]")
	_, traffic, err := w.Top(w.ctx, time.Second, 5)
	testkit.Must(t, err)
	// The fixture's refusals were written in this minute, but are dated just before it.
	w.want("top", []any{w.top(time.Second, 5), traffic.Steps[0][accepted], traffic.Dropped}, "[[{p1 32: too_far 20} {p2 11: too_far 8}] 40 1]")
	feed, err := w.Backlog(w.ctx)
	testkit.Must(t, err)
	w.want("feed", []any{len(feed.Entries), feed.Entries[0].Activity.GetKind()}, "[6 connect]")
}

// Nodes of the first release write no baselines.
func TestMostlyWithoutBaselines(t *testing.T) {
	t.Parallel()
	w := newWorld(t, dial(t, testkit.Redis(t).URL()), Config{})
	refuse(w.n1, "eu", "p1", tooFar, 500)
	w.write(6*time.Minute + time.Second)
	refuse(w.n1, "eu", "p1", tooFar, 1)
	refuse(w.n1, "eu", "p1", limited, 50)
	w.write(0)
	keys, err := w.client.Keys(w.ctx, "*}:b:*").Result()
	testkit.Must(t, err)
	testkit.Must(t, w.client.Del(w.ctx, keys...).Err())
	w.want("top", w.top(5*time.Minute, 1), "[{p1 51: rate_limited 50}]")
}
