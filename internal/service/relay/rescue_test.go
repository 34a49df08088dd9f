package relay_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func TestMessagesFollowTheirPlayers(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*world){
		"mixed": rescueTakesOnlyWhatIsOrphaned, "live": liveShardKeepsItsMessages, "never": unclaimedMessagesAreCountedOnce,
		"silent": shardWithoutHeartbeats, "many": rescueOfManyPages, "overtaking": laterMessagesOvertakeAHandBack,
		"full box": rescueLeavesWhatFindsNoRoom, "hops": rescueCountsHops,
	}
	endings := map[string]func(*world){
		"finish":  func(w *world) { w.finish(); w.pass(3 * time.Second) },
		"restart": func(w *world) { w.beat("dead", "second"); w.pass(3 * time.Second) },
		"restart and read": func(w *world) {
			w.beat("dead", "second")
			w.handBack("dead", w.has("dead", "1[bob] 2[bob]")...)
		},
	}
	for name, end := range endings {
		for _, rejoinsFirst := range []bool{true, false} {
			cases[fmt.Sprint(name, " ", rejoinsFirst)] = func(w *world) { followAfter(w, end, rejoinsFirst) }
		}
	}
	for backend, connect := range map[string]func(*testing.T) redis.UniversalClient{
		"memory":  func(*testing.T) redis.UniversalClient { return nil },
		"redis":   func(t *testing.T) redis.UniversalClient { return open(t, testkit.Redis(t).URL()) },
		"cluster": func(t *testing.T) redis.UniversalClient { return open(t, testkit.RedisCluster(t).URL()) },
	} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			client := connect(t)
			for name, test := range cases {
				t.Run(name, func(t *testing.T) { test(newWorld(t, client, name)) })
			}
		})
	}
}

func followAfter(w *world, end func(*world), rejoinsFirst bool) {
	w.beat("dead", "first")
	w.join("dead", "bob")
	w.send(to("1", "bob"), to("2", "bob"))
	if rejoinsFirst {
		w.join("next", "bob")
	}
	end(w)
	if !rejoinsFirst {
		w.join("next", "bob")
	}
	w.has("next", "1[bob] 2[bob]")
	w.wantDropped(nil)
}

func rescueTakesOnlyWhatIsOrphaned(w *world) {
	w.join("dead", "ann")
	w.join("dead", "bob")
	both := to("both", "bob")
	both.Shards = []string{"dead"}
	w.send(to("pair", "ann", "bob"), to("one", "bob"), &api.Message{Text: "shard", Shards: []string{"dead"}}, both)
	read := w.has("dead", "pair[ann bob] one[bob] shard[] both[bob]")
	w.finish()
	w.join("dead", "ann")
	w.join("next", "bob")
	for range 2 {
		w.pass(3 * time.Second)
		w.has("dead", "pair[ann] shard[] both[]")
		w.has("next", "pair[bob] one[bob] both[bob]")
	}
	// The next run may have read them before.
	w.join("next", "ann")
	if got := w.handBack("dead", read[0], read[1]); fmt.Sprint(got) != "[queued held held]" {
		w.t.Errorf("the hand-back got %v", got)
	}
	w.has("next", "pair[bob] one[bob] both[bob] pair[ann]")
}

func liveShardKeepsItsMessages(w *world) {
	w.beat("live", "first")
	w.beat("live", "second")
	w.join("live", "bob")
	w.send(to("1", "bob"))
	_, err := w.Players.Disconnect(w.t.Context(), connstate.Disconnect{Stay: connstate.Stay{Shard: "live", Identity: "bob"}})
	testkit.Must(w.t, err)
	w.pass(3 * time.Second)
	if got := w.handBack("live", w.has("live", "1[bob]")...); fmt.Sprint(got) != "[offline]" {
		w.t.Errorf("after a logout, the hand-back got %v", got)
	}
	w.wantDropped(map[string]int{"offline": 1})
}

func unclaimedMessagesAreCountedOnce(w *world) {
	w.join("dead", "bob")
	w.send(to("1", "bob"), &api.Message{Text: "shard", Shards: []string{"dead"}})
	testkit.Must(w.t, w.Notify(w.t.Context(), "dead", &api.Delivery{Id: "notice"}))
	w.finish()
	w.pass(3 * time.Second)
	w.wantDropped(nil)
	w.pass(6 * time.Minute)
	w.wantDropped(map[string]int{"expired": 2})
}

func shardWithoutHeartbeats(w *world) {
	w.join("dead", "ann")
	w.join("dead", "bob")
	w.send(to("1", "ann", "bob"))
	w.join("next", "bob")
	w.pass(30 * time.Second)
	w.has("next", "")
	w.pass(31 * time.Second)
	w.has("next", "1[bob]")
	w.join("next", "ann")
	w.pass(3 * time.Second)
	w.has("next", "1[bob] 1[ann]")
}

func rescueOfManyPages(w *world) {
	w.join("dead", "bob")
	var messages []*api.Message
	var want []string
	for i := range 2500 {
		messages = append(messages, to(strconv.Itoa(i), "bob"))
		want = append(want, strconv.Itoa(i)+"[bob]")
	}
	w.send(messages...)
	w.finish()
	for range 3 { // each round takes at least a page
		w.pass(3 * time.Second)
	}
	w.join("next", "bob")
	w.has("next", strings.Join(want, " "))
	w.has("dead", "")
}

func rescueLeavesWhatFindsNoRoom(w *world) {
	w.join("dead", "bob")
	w.send(to("1", "bob"))
	filler := slices.Repeat([]inbox.Message{{TTL: 10 * time.Second}}, 4096)
	_, err := w.Inboxes.Post(w.t.Context(), inbox.Batch{Box: inbox.OfPlayer("bob"), Kind: inbox.Notices, Name: "filler", Messages: filler})
	testkit.Must(w.t, err)
	w.finish()
	w.pass(3 * time.Second)
	w.has("dead", "1[bob]")
	w.wantDropped(nil)
}

func rescueCountsHops(w *world) {
	w.join("dead", "bob")
	w.send(&api.Message{Text: "1", Identities: []string{"bob"}, Hops: 8})
	w.finish()
	w.pass(3 * time.Second)
	w.has("dead", "")
	w.wantDropped(map[string]int{"too_many_hops": 1})
}

func laterMessagesOvertakeAHandBack(w *world) {
	w.join("old", "bob")
	w.send(to("back", "bob"))
	if got := w.handBack("old", w.has("old", "back[bob]")...); fmt.Sprint(got) != "[held]" {
		w.t.Errorf("the hand-back got %v", got)
	}
	for _, text := range []string{"1", "2"} {
		if got := w.send(to(text, "bob")); got != "queued" {
			w.t.Errorf("message %s is %s", text, got)
		}
	}
	w.has("old", "back[bob] 1[bob] 2[bob]")
	w.join("next", "bob")
	w.has("next", "back[bob]")
}

func TestMessagesFollowFromAShardThatTimesOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, "")
	w.Players = connstate.NewMemory(connstate.Config{ShardTimeout: 100 * time.Millisecond})
	w.beat("dead", "")
	w.join("dead", "bob")
	w.send(to("1", "bob"))
	testkit.Eventually(t, func() error {
		if finished, err := w.Players.Tend(t.Context()); len(finished) == 0 {
			return errors.Join(errors.New("the shard has not timed out"), err)
		}
		return nil
	})
	w.pass(3 * time.Second)
	w.join("next", "bob")
	w.has("next", "1[bob]")
}

// dyingWorlds calls test with two nodes on empty stores, until the dying one survives. That one dies
// after one more round trip each time, counted from when test calls arm.
func dyingWorlds(t *testing.T, test func(alive, dying *world, arm func()) (survived bool)) {
	url := testkit.Redis(t).URL()
	aliveClient, dyingClient, failure := open(t, url), open(t, url), &failingHook{}
	testkit.Must(t, dyingClient.Ping(t.Context()).Err())
	dyingClient.AddHook(failure)
	for trips, survived := 0, false; !survived; trips++ {
		prefix := strconv.Itoa(trips)
		survived = test(newWorld(t, aliveClient, prefix), newWorld(t, dyingClient, prefix), func() { failure.trips.Store(int64(trips)) })
	}
}

func TestAnotherNodeFinishesARescue(t *testing.T) {
	t.Parallel()
	dyingWorlds(t, func(alive, dying *world, arm func()) bool {
		alive.join("dead", "bob")
		alive.send(to("1", "bob"))
		alive.finish()
		alive.join("next", "bob")
		arm()
		dying.ahead.Store(int64(3 * time.Second))
		err := dying.Tend(t.Context())
		alive.pass(10 * time.Second)
		alive.has("next", "1[bob]")
		alive.has("dead", "")
		return err == nil
	})
}

// A forward that was cut short must not take a later message for one that has expired since.
func TestAForwardSurvivesAnExpiryInBetween(t *testing.T) {
	t.Parallel()
	dyingWorlds(t, func(alive, dying *world, arm func()) bool {
		alive.join("old", "bob")
		transfer(t, alive.Relay, "old")
		alive.send(to("1", "bob"), &api.Message{Text: "brief", Identities: []string{"bob"}, TtlMs: 5000}, to("2", "bob"))
		connect(t, alive.Relay, "next")
		arm()
		err := dying.ForwardHeld(t.Context(), "bob")
		alive.pass(10 * time.Second)
		alive.send(to("3", "bob"))
		alive.has("next", "1[bob] 2[bob] 3[bob]")
		return err == nil
	})
}

func TestAForwardingErrorIsReported(t *testing.T) {
	t.Parallel()
	client := open(t, testkit.Redis(t).URL())
	w := newWorld(t, client, "broken")
	waiters := []inbox.Message{{Body: []byte("ann"), TTL: time.Hour}, {Body: []byte("p1"), TTL: time.Hour}}
	_, err := w.Inboxes.Post(t.Context(), inbox.Batch{Box: inbox.WaitingFor("eu"), Name: "waiters", Messages: waiters})
	testkit.Must(t, errors.Join(err, client.Set(t.Context(), "broken:1:{51}:mail:nh:p1", "damaged", 0).Err()))
	var reported error
	w.OnError = func(err error) { reported = err }
	w.has("eu", "")
	if reported == nil {
		t.Error("acknowledging the first waiter hid the failure of the second")
	}
}
