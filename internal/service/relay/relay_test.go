package relay_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/service/relay"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func open(t *testing.T, url string) redis.UniversalClient {
	t.Helper()
	client, err := redisconn.Open(t.Context(), redisconn.Config{URL: url, Timeout: time.Minute})
	testkit.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func newRelay(client redis.UniversalClient, prefix string) *relay.Relay {
	return relay.New(relay.Config{
		Inboxes: inbox.NewRedis(client, inbox.Config{Prefix: prefix, Timeout: time.Minute}),
		Players: connstate.NewRedis(client, connstate.Config{Prefix: prefix, Timeout: time.Minute}),
		Wake:    func([]string) {}, OnFull: func(string) {}, Count: func(string, string, int) {},
		CountDropped: func(string, int) {}, OnError: func(error) {},
		Reserve: func(context.Context, int) (func(), error) { return func() {}, nil },
	})
}

func send(ctx context.Context, r *relay.Relay, number int) (*api.SendResponse, error) {
	request := &api.SendRequest{Shard: "origin", RequestId: "1", Messages: []*api.Message{{Text: strconv.Itoa(number), Identities: []string{"bob"}}}}
	return r.Send(ctx, request, func(string) ([]relay.Decision, error) { return []relay.Decision{{}}, nil })
}

func connect(t *testing.T, r *relay.Relay, shard string) {
	t.Helper()
	_, err := r.Players.Connect(t.Context(), connstate.Connect{Stay: connstate.Stay{Shard: shard, Identity: "bob"}})
	testkit.Must(t, err)
}

func transfer(t *testing.T, r *relay.Relay, shard string) {
	t.Helper()
	_, err := r.Players.Disconnect(t.Context(), connstate.Disconnect{Stay: connstate.Stay{Shard: shard, Identity: "bob"}, Transfer: true})
	testkit.Must(t, err)
}

func peek(t *testing.T, r *relay.Relay, shard string) (texts []string, deliveries []*api.Delivery) {
	t.Helper()
	reader := r.NewReader(shard, inbox.Cursor{}, inbox.Cursor{})
	defer reader.Close()
	deliveries, _, err := reader.Read(t.Context(), 4096)
	testkit.Must(t, err)
	for _, delivery := range deliveries {
		texts = append(texts, delivery.GetText())
	}
	return texts, deliveries
}

// A failingHook makes a Redis client fail after a number of round trips, as if its node had died.
type failingHook struct{ trips atomic.Int64 }

func (*failingHook) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (*failingHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }
func (m *failingHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		if m.trips.Add(-1) < 0 {
			return redis.ErrClosed
		}
		return next(ctx, commands)
	}
}

// A node dies after each round trip in turn. The player moves on, and the request is
// repeated through another node.
func TestARepeatFinishesWhatADeadNodeBegan(t *testing.T) {
	t.Parallel()
	url := testkit.Redis(t).URL()
	alive, dying, failure := open(t, url), open(t, url), &failingHook{}
	testkit.Must(t, dying.Ping(t.Context()).Err())
	dying.AddHook(failure)
	sending := func(r *relay.Relay) error { _, err := send(t.Context(), r, 0); return err }
	for name, prepare := range map[string]func(*relay.Relay) (request func(*relay.Relay) error){
		"send": func(*relay.Relay) func(*relay.Relay) error { return sending },
		"hold": func(r *relay.Relay) func(*relay.Relay) error { transfer(t, r, "a"); return sending },
		"land": func(r *relay.Relay) func(*relay.Relay) error {
			transfer(t, r, "a")
			testkit.Must(t, sending(r))
			connect(t, r, "b")
			return func(r *relay.Relay) error { return r.ForwardHeld(t.Context(), "bob") }
		},
		"hand back": func(r *relay.Relay) func(*relay.Relay) error {
			connect(t, r, "old")
			testkit.Must(t, sending(r))
			connect(t, r, "b")
			_, deliveries := peek(t, r, "old")
			request := &api.HandBackRequest{Shard: "old", Returns: []*api.Return{{Cursor: deliveries[0].GetCursor(), Identities: []string{"bob"}}}}
			return func(r *relay.Relay) error { _, err := r.HandBack(t.Context(), request); return err }
		},
	} {
		for trips, finished := 0, false; !finished; trips++ {
			prefix := fmt.Sprint(name, trips)
			r := newRelay(alive, prefix)
			connect(t, r, "a")
			request := prepare(r)
			failure.trips.Store(int64(trips))
			err := request(newRelay(dying, prefix))
			finished = err == nil
			if !finished && !errors.Is(err, redis.ErrClosed) {
				t.Fatal(err)
			}
			connect(t, r, "c")
			testkit.Must(t, errors.Join(r.ForwardHeld(t.Context(), "bob"), request(r)))
			a, _ := peek(t, r, "a")
			b, _ := peek(t, r, "b")
			if c, _ := peek(t, r, "c"); len(a)+len(b)+len(c) != 1 {
				t.Errorf("%s, dying after %d trips: the inboxes have %v, %v and %v", name, trips, a, b, c)
			}
		}
	}
}

// Redis refuses the hand-back's write. The caller must get an error, and the message must
// stay in the old inbox, so that a retry delivers it, once.
func TestFailedHandBackKeepsTheMessage(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	client := open(t, testkit.Redis(t).URL())
	r := newRelay(client, "failed")
	connect(t, r, "old")
	_, err := send(ctx, r, 7)
	testkit.Must(t, err)
	connect(t, r, "new")
	_, deliveries := peek(t, r, "old")
	request := &api.HandBackRequest{Shard: "old", Returns: []*api.Return{{Cursor: deliveries[0].GetCursor(), Identities: []string{"bob"}}}}
	wantInbox := func(shard, want string) {
		t.Helper()
		if texts, _ := peek(t, r, shard); fmt.Sprint(texts) != want {
			t.Errorf("%s has %v, want %s", shard, texts, want)
		}
	}

	counted := map[string]int{}
	r.Count = func(step, outcome string, count int) {
		if step == "hand_back" {
			counted[outcome] += count
		}
	}
	testkit.Must(t, client.Do(ctx, "ACL", "SETUSER", "default", "-xadd").Err())
	reply, err := r.HandBack(ctx, request)
	if err == nil || reply != nil || len(counted) > 0 {
		t.Fatalf("with the write refused, got %v, %v, and counted %v", reply, err, counted)
	}
	testkit.Must(t, client.Do(ctx, "ACL", "SETUSER", "default", "+xadd").Err())
	wantInbox("old", "[7]")
	wantInbox("new", "[]")

	for range 2 {
		reply, err = r.HandBack(ctx, request)
		if err != nil || fmt.Sprint(reply.GetOutcomes()) != "[queued]" {
			t.Fatalf("the retry got %v, %v", reply, err)
		}
		wantInbox("new", "[7]")
	}
}

func TestHandBackReportsWhatCannotBeDelivered(t *testing.T) {
	t.Parallel()
	for want, prepare := range map[string]func(*relay.Relay) error{
		"offline": func(r *relay.Relay) error {
			_, err := r.Players.FinishMission(t.Context(), "new", "")
			return err
		},
		"expired": func(r *relay.Relay) error {
			r.Inboxes = inbox.NewMemory(inbox.Config{}) // the message is gone
			return nil
		},
		"full": func(r *relay.Relay) error {
			filler := slices.Repeat([]inbox.Message{{TTL: time.Hour}}, 4096)
			_, err := r.Inboxes.Post(t.Context(), inbox.Batch{Box: inbox.OfPlayer("bob"), Name: "filler", Messages: filler})
			return err
		},
	} {
		r := newRelay(nil, "")
		r.Inboxes = inbox.NewMemory(inbox.Config{})
		r.Players = connstate.NewMemory(connstate.Config{})
		connect(t, r, "old")
		_, err := send(t.Context(), r, 0)
		testkit.Must(t, err)
		connect(t, r, "new")
		_, deliveries := peek(t, r, "old")
		testkit.Must(t, prepare(r))
		dropped := map[string]int{}
		r.CountDropped = func(cause string, count int) { dropped[cause] += count }
		reply, err := r.HandBack(t.Context(), &api.HandBackRequest{Shard: "old", Returns: []*api.Return{{Cursor: deliveries[0].GetCursor(), Identities: []string{"bob"}}}})
		if err != nil || !slices.Equal(reply.GetOutcomes(), []string{want}) {
			t.Errorf("got %v, %v, want %s", reply, err, want)
		}
		// What has left the inbox was counted then.
		if want != "expired" && dropped[want] != 1 {
			t.Errorf("%s, but counted %v", want, dropped)
		}
		if texts, _ := peek(t, r, "new"); len(texts) > 0 {
			t.Errorf("%s, but the new shard has %v", want, texts)
		}
	}
}

// One sender writes to a player who connects to one new shard after another, while
// further nodes forward too. The shards' inboxes, joined, must be the whole sequence.
func TestRacingForwardersKeepOrderAndDoubleNothing(t *testing.T) {
	t.Parallel()
	const shards = 40
	r := newRelay(open(t, testkit.RedisCluster(t).URL()), "race")
	connect(t, r, "0")
	var want []string
	var stop atomic.Bool
	var racing sync.WaitGroup
	sent := make(chan struct{})
	racing.Go(func() {
		for number := 0; !stop.Load(); number++ {
			if _, err := send(t.Context(), r, number); err != nil {
				t.Error(err)
			}
			want = append(want, strconv.Itoa(number))
			select {
			case sent <- struct{}{}:
			default:
			}
		}
	})
	for shard := range shards {
		transfer(t, r, strconv.Itoa(shard))
		for range rand.IntN(4) {
			<-sent
		}
		connect(t, r, strconv.Itoa(shard+1))
		var connecting sync.WaitGroup
		for range 3 {
			connecting.Go(func() {
				if err := r.ForwardHeld(t.Context(), "bob"); err != nil {
					t.Error(err)
				}
			})
		}
		connecting.Wait()
		<-sent
		<-sent // so none that was routed here is still on its way
	}
	stop.Store(true)
	racing.Wait()
	var got []string
	for shard := range shards + 1 {
		texts, _ := peek(t, r, strconv.Itoa(shard))
		got = append(got, texts...)
	}
	if !slices.Equal(got, want) {
		t.Errorf("of %d messages, the inboxes have %v", len(want), got)
	}
}

func TestAnExpiredMessageIsNotDelivered(t *testing.T) {
	t.Parallel()
	now := time.Now()
	r := newRelay(nil, "")
	r.Inboxes, r.Players = inbox.NewMemory(inbox.Config{Clock: func() time.Time { return now }}), connstate.NewMemory(connstate.Config{})
	connect(t, r, "a")
	transfer(t, r, "a")
	request := &api.SendRequest{Shard: "origin"}
	for _, ttl := range []int32{1000, 2000, 3000, 0} {
		request.Messages = append(request.Messages, &api.Message{Text: fmt.Sprint(ttl), TtlMs: ttl, Identities: []string{"bob"}})
	}
	_, err := r.Send(t.Context(), request, func(string) ([]relay.Decision, error) { return make([]relay.Decision, 4), nil })
	testkit.Must(t, err)
	now = now.Add(1010 * time.Millisecond)
	connect(t, r, "b")
	testkit.Must(t, r.ForwardHeld(t.Context(), "bob"))
	for _, step := range []struct {
		wait time.Duration
		want string
	}{{0, "[2000 3000 0]"}, {time.Second, "[3000 0]"}, {297 * time.Second, "[0]"}, {time.Second, "[]"}} {
		now = now.Add(step.wait)
		if texts, _ := peek(t, r, "b"); fmt.Sprint(texts) != step.want {
			t.Errorf("got %v, want %s", texts, step.want)
		}
	}
}

// The fixture is never made again: what an earlier version stored must keep its meaning.
func TestFormat1IsStillRead(t *testing.T) {
	t.Parallel()
	client := open(t, testkit.Redis(t).URL())
	testkit.RestoreRedis(t, client, "testdata/format1.txt", "old")
	r := newRelay(client, "old")
	r.Inboxes = inbox.NewRedis(client, inbox.Config{Prefix: "old", Timeout: time.Minute, Clock: func() time.Time { return time.Unix(1_800_000_001, 0) }})
	if present, err := r.Inboxes.Present(t.Context()); fmt.Sprint(present) != "[a]" {
		t.Errorf("present: %v (%v)", present, err)
	}
	connect(t, r, "b")
	_, repeatErr := send(t.Context(), r, 1)
	texts, deliveries := peek(t, r, "a")
	if repeatErr != nil || fmt.Sprint(texts) != "[0 1]" || deliveries[0].GetOrigin() != "origin" {
		t.Fatalf("a has %v (%v)", deliveries, repeatErr)
	}
	_, err := r.HandBack(t.Context(), &api.HandBackRequest{Shard: "a", Returns: []*api.Return{{Cursor: deliveries[1].GetCursor(), Identities: []string{"bob"}}}})
	if texts, _ := peek(t, r, "b"); err != nil || fmt.Sprint(texts) != "[2 1]" {
		t.Errorf("b has %v (%v)", texts, err)
	}
}

func TestHeldMessagesOutlastAnInboxWithoutRoom(t *testing.T) {
	t.Parallel()
	client := open(t, testkit.Redis(t).URL())
	for _, next := range []string{"stalled", "healthy"} {
		r := newRelay(client, next)
		r.Inboxes = inbox.NewRedis(client, inbox.Config{Prefix: next, Timeout: time.Minute, MaxMessages: 1})
		filler := slices.Repeat([]inbox.Message{{TTL: time.Hour}}, 4097)
		_, err := r.Inboxes.Post(t.Context(), inbox.Batch{Box: inbox.OfShard("stalled"), Name: "filler", Messages: filler, UseReserve: true})
		connect(t, r, "a")
		transfer(t, r, "a")
		_, sendErr := send(t.Context(), r, 0)
		connect(t, r, "stalled")
		testkit.Must(t, errors.Join(err, sendErr, r.ForwardHeld(t.Context(), "bob")))

		if next == "healthy" {
			connect(t, r, next)
			testkit.Must(t, r.ForwardHeld(t.Context(), "bob"))
		} else {
			read, err := r.Inboxes.Read(t.Context(), inbox.OfShard(next), inbox.Cursor{}, inbox.Cursor{}, len(filler))
			testkit.Must(t, err)
			_, err = r.Inboxes.Read(t.Context(), inbox.OfShard(next), read.Messages[len(filler)-1].Cursor, inbox.Cursor{}, 0)
			testkit.Must(t, err)
			peek(t, r, next) // forwards it for the next read
		}
		if texts, _ := peek(t, r, next); fmt.Sprint(texts) != "[0]" {
			t.Errorf("%s has %v", next, texts)
		}
	}
}

func TestARequestIDMayBeUsedAgainLater(t *testing.T) {
	t.Parallel()
	now := time.Now()
	r := newRelay(nil, "")
	r.Inboxes, r.Players = inbox.NewMemory(inbox.Config{Clock: func() time.Time { return now }}), connstate.NewMemory(connstate.Config{})
	connect(t, r, "a")
	for _, wait := range []time.Duration{0, 30 * time.Second, 30 * time.Second} {
		now = now.Add(wait)
		_, err := send(t.Context(), r, 0)
		testkit.Must(t, err)
	}
	if _, got := peek(t, r, "a"); len(got) != 2 || got[0].GetId() == got[1].GetId() {
		t.Errorf("got %v, want two messages with different ids", got)
	}
}
