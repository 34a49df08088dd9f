// Package relay routes messages between shards. A message for a player goes to the inbox
// of the shard that holds them. While they are in transit it is held in the player's own
// box, and it is forwarded when they connect. A message that a shard hands back goes
// through that box too.
//
// One request can touch many boxes, and on Redis Cluster no script can be atomic over
// them. So a decision is first pinned in the store, and each box accepts a batch of one name
// only once. A repeat of the request, through any node, finishes the same work and delivers
// nothing twice. No node keeps state that another needs.
package relay

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/service/wakeup"
	"github.com/shardwarden/shardwarden/internal/store/expiring"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
)

// The outcomes of a message for one target.
const (
	OutcomeQueued      = "queued"
	OutcomeHeld        = "held"
	OutcomeOffline     = "offline"
	OutcomeFull        = "full"
	OutcomeExpired     = "expired"
	OutcomeTooManyHops = "too_many_hops"
)

// The kinds of delivery that are made here.
const (
	KindMessage = "message"
	KindMoved   = "moved"
)

const (
	defaultTTL = 5 * time.Minute
	// maxThrottled bounds the shards that a throttle remembers.
	maxThrottled = 16384
)

// Config holds a Relay's dependencies. All are required.
type Config struct {
	Inboxes *inbox.Store
	Players *connstate.Store
	// Wake tells the other nodes that these shards have mail. It may fail silently.
	Wake func(shards []string)
	// Count counts outcomes. step is send, hand_back or receive.
	Count func(step, outcome string, count int)
	// OnFull is called with the shard or player whose box was too full for a message.
	OnFull func(owner string)
	// Reserve waits until the node can spare that much memory.
	Reserve func(ctx context.Context, bytes int) (release func(), err error)
}

// Relay routes messages. It is safe for concurrent use. An error that is not an
// [*api.Error] comes from the store.
type Relay struct {
	Config
	readers              wakeup.Waiters
	presence, unblocking *throttle
}

// New returns a Relay.
func New(config Config) *Relay {
	return &Relay{Config: config, presence: newThrottle(), unblocking: newThrottle()}
}

// MarkPresent records that a shard is present to receive messages. Most calls do not reach the
// store. After a failure, the next call tries again.
func (r *Relay) MarkPresent(ctx context.Context, shard string) {
	r.presence.do(shard, min(r.Inboxes.Presence()/10, 2*time.Second), func() error { return r.Inboxes.MarkPresent(ctx, shard) })
}

// A throttle limits how often some work is done for each shard.
type throttle struct {
	clock func() time.Duration

	mu     sync.Mutex
	recent expiring.Map[string, struct{}]
}

func newThrottle() *throttle {
	return &throttle{clock: expiring.NewClock(), recent: expiring.Map[string, struct{}]{Limit: maxThrottled}}
}

// do runs work, unless it has succeeded for this shard within the last interval.
func (t *throttle) do(shard string, interval time.Duration, work func() error) {
	t.mu.Lock()
	_, done := t.recent.Get(t.clock(), shard)
	t.mu.Unlock()
	if done {
		return
	}
	if err := work(); err != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recent.Put(shard, struct{}{}, t.clock()+interval)
}

// Notify puts a notice into a shard's inbox, once for each id.
func (r *Relay) Notify(ctx context.Context, shard string, notice *api.Delivery) error {
	message := inbox.Message{Body: envelope{Delivery: notice}.encode(), TTL: defaultTTL}
	_, err := r.post(ctx, inbox.Batch{Box: inbox.OfShard(shard), Name: notice.GetId(), Messages: []inbox.Message{message}, UseReserve: true})
	return err
}

// post stores batches, and wakes the readers of their inboxes. It wakes them after an error
// too, because some batches may have been stored.
func (r *Relay) post(ctx context.Context, batches ...inbox.Batch) ([]int, error) {
	taken, err := r.Inboxes.Post(ctx, batches...)
	var shards []string
	for i, batch := range batches {
		if batch.Box.IsInbox() && (err != nil || taken[i] > 0) {
			shards = append(shards, batch.Box.Owner())
		}
		if err == nil && taken[i] < len(batch.Messages) {
			r.OnFull(batch.Box.Owner())
		}
	}
	if len(shards) > 0 {
		r.WakeReaders(shards)
		r.Wake(shards)
	}
	return taken, err
}

// NameOf returns a digest of a request, under which its plan and batches are stored.
func NameOf(request proto.Message) string {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(request) // it was decoded, so it encodes
	digest := sha256.Sum256(encoded)
	return base64.RawURLEncoding.EncodeToString(digest[:15])
}
