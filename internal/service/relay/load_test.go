package relay_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service/relay"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
	"github.com/shardwarden/shardwarden/internal/store/luarun"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func TestAFullRedisIsDrained(t *testing.T) {
	t.Parallel()
	client := open(t, testkit.Redis(t).URL())
	w := newWorld(t, client, "full")
	for _, identity := range []string{"ann", "bob"} {
		w.join("eu", identity)
	}
	w.join("dead", "cy")
	w.send(to("back", "bob"), to("rescued", "cy"))
	for range 2 {
		w.send(slices.Repeat([]*api.Message{to("", "ann")}, 4000)...)
	}
	w.join("us", "bob")
	w.join("us", "cy")
	testkit.Must(t, client.ConfigSet(t.Context(), "maxmemory", "1").Err())

	request := &api.SendRequest{Shard: "origin", Messages: []*api.Message{to("", "ann")}}
	_, err := w.Send(t.Context(), request, func(string) ([]relay.Decision, error) { return []relay.Decision{{}}, nil })
	if !errors.Is(err, luarun.ErrFull) {
		t.Errorf("a send got %v", err)
	}
	reader := w.NewReader("eu", inbox.Cursor{}, inbox.Cursor{})
	defer reader.Close()
	drained := 0
	for {
		deliveries, _, err := reader.Read(t.Context(), 100)
		testkit.Must(t, err)
		if len(deliveries) == 0 {
			break
		}
		if drained == 0 {
			w.handBack("eu", deliveries[0])
		}
		drained += len(deliveries)
		reader.Done = reader.After
	}
	if drained != 8001 {
		t.Errorf("drained %d messages", drained)
	}
	w.pass(2 * time.Minute)
	w.has("eu", "")
	w.has("us", "back[bob] rescued[cy]")
}

// A countingHook counts the commands that a Redis client sends in pipelines, as all scripts are.
type countingHook struct {
	failingHook
	commands atomic.Int64
}

func (c *countingHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		c.commands.Add(int64(len(commands)))
		return next(ctx, commands)
	}
}

func TestIdleReadersShareOnePoll(t *testing.T) {
	t.Parallel()
	client, counter := open(t, testkit.Redis(t).URL()), &countingHook{}
	client.AddHook(counter)
	w, otherNode := newWorld(t, client, "idle"), newWorld(t, client, "idle")
	readers := make([]*relay.Reader, 900)
	for i := range readers {
		readers[i] = w.NewReader(strconv.Itoa(i), inbox.Cursor{}, inbox.Cursor{})
		defer readers[i].Close()
	}
	testkit.Must(t, w.Poll(t.Context()))
	if present, err := w.Inboxes.Present(t.Context()); len(present) != len(readers) {
		t.Errorf("%d shards are present (%v)", len(present), err)
	}
	// No wake-up reaches the first node.
	otherNode.send(&api.Message{Shards: []string{"77"}})
	counter.commands.Store(0)
	testkit.Must(t, w.Poll(t.Context()))
	if scripts := counter.commands.Load(); scripts > 5 {
		t.Errorf("a poll took %d scripts", scripts)
	}
	for i, reader := range readers {
		if polled := len(reader.Poll()) > 0; polled != (i == 77) {
			t.Errorf("reader %d was polled: %v", i, polled)
		}
	}
}
