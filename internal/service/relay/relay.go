// Package relay routes messages between shards. A message for a player goes to the inbox
// of the shard that holds them. While they are in transit it is held in the player's own
// box, and it is forwarded when they connect. A message that a shard hands back goes
// through that box too, and so does one that a dead shard has left in its inbox.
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

// causeDamaged is the one cause of a dropped message that is not also an outcome.
const causeDamaged = "damaged"

// The kinds of delivery that are made here.
const (
	KindMessage = "message"
	KindMoved   = "moved"
)

const (
	defaultTTL = 5 * time.Minute
	// maxRemembered bounds the shards that a node remembers something about.
	maxRemembered = 16384
)

// Config holds a Relay's dependencies. All are required.
type Config struct {
	Inboxes *inbox.Store
	Players *connstate.Store
	// Wake tells the other nodes that these shards have mail. It may fail silently.
	Wake func(shards []string)
	// Count counts outcomes. step is send, hand_back, rescue or receive.
	Count func(step, outcome string, count int)
	// CountDropped counts messages that were accepted and will not be delivered. cause is expired,
	// offline, full, too_many_hops or damaged.
	CountDropped func(cause string, count int)
	// OnError is called when work fails that no request waits for. That work is tried again.
	OnError func(error)
	// OnFull is called with the shard or player whose box was too full for a message.
	OnFull func(owner string)
	// Reserve waits until the node can spare that much memory.
	Reserve func(ctx context.Context, bytes int) (release func(), err error)
}

// Relay routes messages. It is safe for concurrent use. An error that is not an
// [*api.Error] comes from the store.
type Relay struct {
	Config
	readers, pollers     wakeup.Waiters
	presence, unblocking *throttle
	rescues              rescues
}

// New returns a Relay.
func New(config Config) *Relay {
	r := &Relay{Config: config, presence: newThrottle(), unblocking: newThrottle()}
	r.rescues.init()
	return r
}

// Run polls for this node's readers, frees expired messages, and takes the players' messages from
// dead shards, until ctx ends. Every node runs it.
func (r *Relay) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	tasks.Go(func() { r.repeat(ctx, pollEvery, r.Poll) })
	tasks.Go(func() { r.repeat(ctx, tendEvery, r.Tend) })
	tasks.Wait()
}

func (r *Relay) repeat(ctx context.Context, interval time.Duration, work func(context.Context) error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		err := work(ctx)
		if err != nil && ctx.Err() == nil {
			r.OnError(err)
		}
	}
}

// MarkPresent records that a shard is present to receive messages. Most calls do not reach the
// store. After a failure, the next call tries again.
func (r *Relay) MarkPresent(ctx context.Context, shard string) {
	_ = r.presence.do(shard, r.markEvery(), func() error { return r.Inboxes.MarkPresent(ctx, shard) })
}

func (r *Relay) markEvery() time.Duration { return min(r.Inboxes.Presence()/10, 2*time.Second) }

// drops counts the messages that one step gives up, by cause.
type drops map[string]int

// decode returns false for a message that cannot be delivered. Skipping it keeps it from
// blocking its box.
func (d drops) decode(message inbox.Message) (envelope, bool) {
	if message.Removed {
		return envelope{}, false
	}
	if message.TTL == 0 {
		d[OutcomeExpired]++
		return envelope{}, false
	}
	e, err := decodeEnvelope(message.Body)
	if err != nil {
		d[causeDamaged]++
	}
	return e, err == nil
}

func (r *Relay) countDrops(dropped drops) {
	for cause, count := range dropped {
		r.CountDropped(cause, count)
	}
}

// countSkipped is countDrops for the step that takes messages out of a box.
func (r *Relay) countSkipped(dropped drops) {
	r.countDrops(dropped)
	r.countAll("receive", dropped)
}

// Notify puts a notice into a shard's inbox, once for each id.
func (r *Relay) Notify(ctx context.Context, shard string, notice *api.Delivery) error {
	message := inbox.Message{Body: envelope{Delivery: notice}.encode(), TTL: defaultTTL}
	batch := inbox.Batch{Box: inbox.OfShard(shard), Kind: inbox.Notices, Name: notice.GetId(), Messages: []inbox.Message{message}, UseReserve: true}
	_, err := r.post(ctx, batch)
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
