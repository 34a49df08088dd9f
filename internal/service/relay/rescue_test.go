package relay_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/service/relay"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// A world is a relay on empty stores. A test can put the clock of its inboxes ahead.
type world struct {
	*relay.Relay
	t     *testing.T
	ahead atomic.Int64

	mu      sync.Mutex
	dropped map[string]int
}

// newWorld keeps the stores in memory if client is nil.
func newWorld(t *testing.T, client redis.UniversalClient, prefix string) *world {
	w := &world{t: t, Relay: newRelay(client, prefix), dropped: map[string]int{}}
	boxes := inbox.Config{Prefix: prefix, Timeout: time.Minute, Presence: time.Minute, Clock: w.now}
	w.Inboxes = inbox.NewRedis(client, boxes)
	if client == nil {
		w.Inboxes = inbox.NewMemory(boxes)
		w.Players = connstate.NewMemory(connstate.Config{})
	}
	w.OnError = func(err error) { t.Error(err) }
	w.CountDropped = func(cause string, count int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.dropped[cause] += count
	}
	return w
}

func (w *world) now() time.Time { return time.Now().Add(time.Duration(w.ahead.Load())) }

// pass lets time pass, and tends.
func (w *world) pass(d time.Duration) {
	w.t.Helper()
	w.ahead.Add(int64(d))
	testkit.Must(w.t, w.Tend(w.t.Context()))
}

func (w *world) join(shard, identity string) {
	w.t.Helper()
	_, err := w.Players.Connect(w.t.Context(), connstate.Connect{Stay: connstate.Stay{Shard: shard, Identity: identity}})
	testkit.Must(w.t, errors.Join(err, w.Inboxes.MarkPresent(w.t.Context(), shard), w.ForwardHeld(w.t.Context(), identity)))
}

func (w *world) beat(shard, mission string) {
	w.t.Helper()
	_, _, err := w.Players.Heartbeat(w.t.Context(), connstate.Heartbeat{Shard: shard, Mission: mission})
	testkit.Must(w.t, err)
}

func (w *world) finish(shard string) {
	w.t.Helper()
	_, err := w.Players.FinishMission(w.t.Context(), shard, "")
	testkit.Must(w.t, err)
}

// send returns the outcome for the first target of the first message.
func (w *world) send(messages ...*api.Message) string {
	w.t.Helper()
	reply, err := w.Send(w.t.Context(), &api.SendRequest{Shard: "origin", Messages: messages}, func(string) ([]relay.Decision, error) {
		return make([]relay.Decision, len(messages)), nil
	})
	testkit.Must(w.t, err)
	return reply.GetResults()[0].GetTargets()[0].GetOutcome()
}

func to(text string, identities ...string) *api.Message {
	return &api.Message{Text: text, Identities: identities}
}

// has wants a shard's deliveries, each as its text and its players.
func (w *world) has(shard, want string) []*api.Delivery {
	w.t.Helper()
	_, deliveries := peek(w.t, w.Relay, shard)
	var got []string
	for _, delivery := range deliveries {
		got = append(got, fmt.Sprint(delivery.GetText(), delivery.GetIdentities()))
	}
	if strings.Join(got, " ") != want {
		w.t.Fatalf("%s has %q, want %q", shard, got, want)
	}
	return deliveries
}

func (w *world) handBack(shard string, deliveries ...*api.Delivery) (outcomes []string) {
	w.t.Helper()
	request := &api.HandBackRequest{Shard: shard}
	for _, delivery := range deliveries {
		request.Returns = append(request.Returns, &api.Return{Cursor: delivery.GetCursor(), Identities: delivery.GetIdentities()})
	}
	reply, err := w.HandBack(w.t.Context(), request)
	testkit.Must(w.t, err)
	return reply.GetOutcomes()
}

func (w *world) wantDropped(want map[string]int) {
	w.t.Helper()
	if !maps.Equal(w.dropped, want) {
		w.t.Errorf("counted %v as dropped, want %v", w.dropped, want)
	}
}

func TestMessagesFollowTheirPlayers(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*world){
		"mixed": rescueTakesOnlyWhatIsOrphaned, "live": liveShardKeepsItsMessages, "never": unclaimedMessagesAreCountedOnce,
		"silent": shardWithoutHeartbeats, "many": rescueOfManyPages, "overtaking": laterMessagesOvertakeAHandBack,
		"full box": rescueLeavesWhatFindsNoRoom, "hops": rescueCountsHops,
	}
	endings := map[string]func(*world){
		"finish":  func(w *world) { w.finish("dead"); w.pass(3 * time.Second) },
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
	w.finish("dead")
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
	w.finish("dead")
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
	w.finish("dead")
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
	w.finish("dead")
	w.pass(3 * time.Second)
	w.has("dead", "1[bob]")
	w.wantDropped(nil)
}

func rescueCountsHops(w *world) {
	w.join("dead", "bob")
	w.send(&api.Message{Text: "1", Identities: []string{"bob"}, Hops: 8})
	w.finish("dead")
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
		alive.finish("dead")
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
