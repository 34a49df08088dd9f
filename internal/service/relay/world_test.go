package relay_test

import (
	"errors"
	"fmt"
	"maps"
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

// finish finishes the mission of the shard named dead.
func (w *world) finish() {
	w.t.Helper()
	_, err := w.Players.FinishMission(w.t.Context(), "dead", "")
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
