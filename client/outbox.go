package client

import (
	"context"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/sending"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	// These bound what waits to be sent, and again what waits to be served in process.
	maxQueued, maxQueuedBytes = 65536, 64 << 20

	messagesPerSend, bytesPerSend = 1024, 1 << 20
)

// An outgoing is a message from its scheduling until its answer.
type outgoing struct {
	*Receipt
	message *api.Message
	payload []byte
	size    int
	def     *registry.Definition // nil if the client's copy lacks it
	// receiver has decoded value already.
	receiver receiver
	value    any
}

// An outbox holds messages in one order, from Schedule through Flush to their answer.
type outbox struct {
	load load
	// releasing is for the sender, and emptied for Close.
	releasing, emptied signal

	mu                  sync.Mutex
	scheduled, released []*outgoing
	// closing sends local targets through the inbox, which outlasts this process.
	closing bool
	trail
}

func (o *outbox) init() {
	o.releasing, o.emptied = newSignal(), newSignal()
	o.trail.init()
}

func (o *outbox) add(out *outgoing) bool {
	if out.size = proto.Size(out.message); !o.load.take(out.size) {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.scheduled = append(o.scheduled, out)
	return true
}

// release lets serveLocal take targets out of each scheduled message, and hands
// those with any left to the sender.
func (o *outbox) release(serveLocal func(*outgoing)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, out := range o.scheduled {
		if !o.closing {
			serveLocal(out)
		}
		if message := out.message; len(message.GetIdentities())+len(message.GetShards()) > 0 || message.GetEveryone() {
			o.pass(out)
		} else {
			o.load.free(out.size)
			close(out.done)
		}
	}
	clear(o.scheduled)
	o.scheduled = o.scheduled[:0]
}

func (o *outbox) stopServingLocally() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closing = true
}

// pass needs the lock.
func (o *outbox) pass(out *outgoing) {
	o.depart(out.message.GetIdentities())
	o.released = append(o.released, out)
	o.releasing.raise()
}

// resend is for players who left before a local message reached them. It was
// promised, so it may pass the bound, by as much as the local queue holds.
func (o *outbox) resend(original *api.Message, identities []string) {
	message := &api.Message{
		RpcId: original.GetRpcId(), Type: original.GetType(), Payload: original.GetPayload(), Json: original.GetJson(), Identities: identities,
		TtlMs: original.GetTtlMs(), Call: original.GetCall(), Checked: original.GetChecked(), Connection: original.GetConnection(), Hops: 1,
	}
	out := &outgoing{Receipt: &Receipt{done: make(chan struct{})}, message: message, size: proto.Size(message)}
	o.load.force(out.size)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pass(out)
}

// nextBatch leaves its messages in the outbox until they are answered.
func (o *outbox) nextBatch() []*outgoing {
	o.mu.Lock()
	defer o.mu.Unlock()
	count, bytes, targets := 0, 0, 0
	for ; count < min(len(o.released), messagesPerSend); count++ {
		next := o.released[count]
		bytes, targets = bytes+next.size, targets+len(next.message.GetIdentities())+len(next.message.GetShards())
		if count > 0 && (bytes > bytesPerSend || targets > sending.MaxTargets) {
			break
		}
	}
	return o.released[:count:count]
}

// answered drops the first messages. results is nil if no answer came.
func (o *outbox) answered(batch []*outgoing, results []*api.SendResult, own string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for i, out := range batch {
		var result *api.SendResult
		if results != nil {
			result = results[i]
		}
		o.settle(out.message.GetIdentities(), result, own)
		o.load.free(out.size)
		close(out.done)
	}
	clear(o.released[:len(batch)])
	o.released = o.released[len(batch):]
	o.emptied.raise()
}

func (o *outbox) awaitEmpty(ctx context.Context) {
	for len(o.nextBatch()) > 0 && o.emptied.await(ctx) { //nolint:revive // the condition is the work
	}
}

// firstSight notes that a delivery has reached a player, or with "" the whole shard,
// and reports whether that is new.
func (o *outbox) firstSight(delivery *api.Delivery, identity string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.see(delivery.GetId(), identity)
}

func (o *outbox) hasSeen(delivery *api.Delivery, identity string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.seen(delivery.GetId(), identity)
}

// A load counts messages and their bytes against the bounds of a queue.
type load struct {
	mu              sync.Mutex
	messages, bytes int
}

func (l *load) take(bytes int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.messages >= maxQueued || l.bytes+bytes > maxQueuedBytes {
		return false
	}
	l.messages, l.bytes = l.messages+1, l.bytes+bytes
	return true
}

func (l *load) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.messages
}

func (l *load) force(bytes int) { l.change(1, bytes) }
func (l *load) free(bytes int)  { l.change(-1, -bytes) }

func (l *load) change(messages, bytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.messages, l.bytes = l.messages+messages, l.bytes+bytes
}
