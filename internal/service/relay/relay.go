// Package relay routes messages between shards: to the inbox of whichever shard
// holds a player, into the player's own box while they are in transit, and on
// again when they land or a shard hands a message back.
//
// A route spans boxes, which on Redis Cluster no script can. So a decision is pinned
// before it is carried out, and each box takes a batch of one name once. Whoever
// repeats a request, through any node, finishes the same work and doubles nothing.
// No node holds anything that another needs.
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

// What became of a message for one target.
const (
	Queued      = "queued"
	Held        = "held"
	Offline     = "offline"
	Full        = "full"
	Expired     = "expired"
	TooManyHops = "too_many_hops"
)

// The kinds of delivery that are made here.
const (
	KindMessage = "message"
	KindMoved   = "moved"
)

const (
	defaultLife = 5 * time.Minute
	// maxChores bounds the shards of which a node remembers when it last did a chore.
	maxChores = 16384
)

// Config gives a Relay its parts.
type Config struct {
	Boxes   *inbox.Store
	Players *connstate.Store
	// Wake tells the other nodes that these shards have mail. It may fail silently.
	Wake func(shards []string)
	// Count hears of outcomes. step is send, hand_back or receive.
	Count func(step, outcome string, count int)
	// OnFull hears of the shard or player whose box turned messages away.
	OnFull func(owner string)
	// Reserve waits until the node can spare that much memory.
	Reserve func(ctx context.Context, bytes int) (release func(), err error)
}

// Relay is safe for concurrent use. An error that is no [*api.Error] is the store's.
type Relay struct {
	Config
	readers               wakeup.Waiters
	attending, unblocking chore
}

// New returns a Relay.
func New(config Config) *Relay {
	return &Relay{Config: config}
}

// Attend notes that a shard is there to get messages. Most calls cost nothing, and
// a failure is made up for by the next.
func (r *Relay) Attend(ctx context.Context, shard string) {
	r.attending.do(shard, min(r.Boxes.Presence()/10, 2*time.Second), func() error { return r.Boxes.MarkPresent(ctx, shard) })
}

// A chore is done for a shard now and then.
type chore struct {
	mu   sync.Mutex
	done map[string]time.Time
}

func (c *chore) do(shard string, every time.Duration, work func() error) {
	c.mu.Lock()
	last := c.done[shard]
	c.mu.Unlock()
	if time.Since(last) < every || work() != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.done == nil || len(c.done) >= maxChores {
		c.done = map[string]time.Time{}
	}
	c.done[shard] = time.Now()
}

// Notify puts a notice into a shard's inbox, once for each id.
func (r *Relay) Notify(ctx context.Context, shard string, notice *api.Delivery) error {
	message := inbox.Message{Body: envelope{Delivery: notice}.seal(), TTL: defaultLife}
	_, err := r.post(ctx, inbox.Batch{Box: inbox.OfShard(shard), Name: notice.GetId(), Messages: []inbox.Message{message}, UseReserve: true})
	return err
}

// post wakes the readers of the inboxes, also after an error: some may have mail.
func (r *Relay) post(ctx context.Context, batches ...inbox.Batch) ([]int, error) {
	taken, err := r.Boxes.Post(ctx, batches...)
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
		r.Ring(shards)
		r.Wake(shards)
	}
	return taken, err
}

// NameOf is the same for equal requests, and for no others.
func NameOf(request proto.Message) string {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(request) // it was decoded, so it encodes
	digest := sha256.Sum256(encoded)
	return base64.RawURLEncoding.EncodeToString(digest[:15])
}
