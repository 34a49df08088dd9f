package client

import (
	"context"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/async"
	"github.com/shardwarden/shardwarden/internal/shared/sending"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	// These bound what waits to be sent, and separately what waits to be delivered in process.
	maxQueuedMessages = 65536
	maxQueuedBytes    = 64 << 20

	maxSendMessages = 1024
	maxSendBytes    = 1 << 20
)

// An outgoing is a message from Schedule until its answer.
type outgoing struct {
	*Receipt
	message *api.Message
	payload []byte
	size    int
	def     *registry.Definition // nil if the copy of the registry lacks it
	// decoded is set for a call that Accept relays.
	decoded decoded
}

// An outbox holds messages in one order: scheduled until Flush, and then flushed until their answer.
type outbox struct {
	quota quota
	// batchReady wakes the sender, and batchDone wakes Close.
	batchReady, batchDone async.Signal
	tracker               deliveryTracker

	mu                 sync.Mutex
	scheduled, flushed []*outgoing
	// closing sends messages for this shard through the cluster too, whose inbox outlasts the process.
	closing bool
}

func (o *outbox) init() {
	o.batchReady = async.NewSignal()
	o.batchDone = async.NewSignal()
	o.tracker.init()
}

func (o *outbox) add(out *outgoing) (hadRoom bool) {
	out.size = proto.Size(out.message)
	if !o.quota.tryAcquire(out.size) {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.scheduled = append(o.scheduled, out)
	return true
}

// flush lets deliverLocal take targets out of each scheduled message, under the lock. Messages
// that still have targets go on to the sender.
func (o *outbox) flush(deliverLocal func(*outgoing)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, out := range o.scheduled {
		if !o.closing {
			deliverLocal(out)
		}
		if sending.HasTarget(out.message) {
			o.addFlushed(out)
		} else {
			o.finish(out)
		}
	}
	clear(o.scheduled)
	o.scheduled = o.scheduled[:0]
}

func (o *outbox) stopLocalDelivery() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closing = true
}

// addFlushed needs the lock.
func (o *outbox) addFlushed(out *outgoing) {
	o.tracker.sending(out.message.GetIdentities())
	o.flushed = append(o.flushed, out)
	o.batchReady.Notify()
}

func (o *outbox) finish(out *outgoing) {
	o.quota.release(out.size)
	close(out.done)
}

// resend sends a local message through the cluster, to players who left before it reached them.
// Its sender has been told "queued", so it may exceed the quota, by as much as the local queue holds.
func (o *outbox) resend(original *api.Message, identities []string) {
	message := &api.Message{
		RpcId: original.GetRpcId(), Type: original.GetType(), Payload: original.GetPayload(), Json: original.GetJson(), Identities: identities,
		TtlMs: original.GetTtlMs(), Call: original.GetCall(), Checked: original.GetChecked(), Connection: original.GetConnection(), Hops: 1,
	}
	out := &outgoing{Receipt: &Receipt{done: make(chan struct{})}, message: message, size: proto.Size(message)}
	o.quota.forceAcquire(out.size)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.addFlushed(out)
}

// nextBatch returns as many flushed messages as fit into a request. They stay in the outbox
// until finishBatch.
func (o *outbox) nextBatch() []*outgoing {
	o.mu.Lock()
	defer o.mu.Unlock()
	var count, bytes, targets int
	for _, next := range o.flushed[:min(len(o.flushed), maxSendMessages)] {
		bytes += next.size
		targets += len(next.message.GetIdentities()) + len(next.message.GetShards())
		if count > 0 && (bytes > maxSendBytes || targets > sending.MaxTargets) {
			break
		}
		count++
	}
	return o.flushed[:count:count]
}

// finishBatch removes the oldest flushed messages. results is nil if the request failed.
func (o *outbox) finishBatch(batch []*outgoing, results []*api.SendResult, ownShard string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for i, out := range batch {
		var result *api.SendResult
		if results != nil {
			result = results[i]
		}
		o.tracker.answered(out.message.GetIdentities(), result, ownShard)
		o.finish(out)
	}
	clear(o.flushed[:len(batch)])
	o.flushed = o.flushed[len(batch):]
	o.batchDone.Notify()
}

func (o *outbox) waitUntilSent(ctx context.Context) {
	o.batchDone.WaitUntil(ctx, func() bool { return len(o.nextBatch()) == 0 })
}

// A quota counts the messages of a queue and their bytes, against maxQueuedMessages and maxQueuedBytes.
type quota struct {
	mu              sync.Mutex
	messages, bytes int
}

func (q *quota) tryAcquire(bytes int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.messages >= maxQueuedMessages || q.bytes+bytes > maxQueuedBytes {
		return false
	}
	q.messages++
	q.bytes += bytes
	return true
}

func (q *quota) forceAcquire(bytes int) { q.add(1, bytes) }
func (q *quota) release(bytes int)      { q.add(-1, -bytes) }

func (q *quota) add(messages, bytes int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.messages += messages
	q.bytes += bytes
}

func (q *quota) count() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.messages
}
