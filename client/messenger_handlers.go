package client

import (
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/shardwarden/shardwarden/client/internal/async"
)

// Source says where a message came from.
type Source struct {
	// Shard is the shard that sent it. The cluster fills it in.
	Shard string
	// Stay is the player on that shard whose call was relayed. It is empty if the shard
	// itself is the sender.
	Stay Stay
}

// Request is a message that has arrived. All callbacks of its type get the same one, and
// must not change it.
type Request[T any] struct {
	Value T
	// Payload is Value as it was encoded, ready to be passed on to a game client.
	Payload []byte
	From    Source

	// To lists the players on this shard whom it is for.
	To []Stay
	// AllPlayers says that it is for every player on this shard, except those in Except.
	AllPlayers bool
	Except     []string
	// ForShard says that it is for this shard itself.
	ForShard bool

	// ID stays the same if the next run of this shard gets the message again. It is empty
	// for a message that was delivered in process.
	ID string
	// Hops counts the shards that the player left before the message was handled there. If it
	// is above 0, later messages may have overtaken this one.
	Hops int
}

// handlers has a receiver for each RPC id and payload type.
type handlers struct {
	mu        sync.RWMutex
	receivers map[int32]map[string]receiver
}

// A receiver is a typedReceiver of any payload type.
type receiver interface {
	codec() Codec
	decode(payload []byte) (value any, err error)
	// receive takes a delivery that this receiver has decoded.
	receive(*delivery)
}

func (h *handlers) find(id int32, payloadType string) (receiver, Fault) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if len(h.receivers[id]) == 0 {
		return nil, ErrUnknownHandler
	}
	if found := h.receivers[id][payloadType]; found != nil {
		return found, ""
	}
	return nil, ErrUnknownType
}

// A typedReceiver has either callbacks or requests. If it had both, and a player left between
// the callback and the drain, the callback would run again on the next shard.
type typedReceiver[T any] struct {
	RPC[T]
	messenger *Messenger
	callbacks []*func(Request[T]) // replaced whole, under the handlers' lock
	requests  *Requests[T]
}

// receiverOf finds or adds the receiver of an RPC. It needs the handlers' lock.
func receiverOf[T any](m *Messenger, rpc RPC[T]) *typedReceiver[T] {
	h := &m.handlers
	rpc = rpc.withDefaults()
	if h.receivers[rpc.ID] == nil {
		h.receivers[rpc.ID] = map[string]receiver{}
	}
	if h.receivers[rpc.ID][rpc.Type] == nil {
		h.receivers[rpc.ID][rpc.Type] = &typedReceiver[T]{RPC: rpc, messenger: m}
	}
	t, sameType := h.receivers[rpc.ID][rpc.Type].(*typedReceiver[T])
	if !sameType || t.requests != nil {
		panic(fmt.Sprintf("client: type %q of handler %d is collected already, or has another Go type", rpc.Type, rpc.ID))
	}
	return t
}

// Handle adds a callback for the messages of one RPC and payload type, and returns a function
// that removes it. Callbacks run in the order in which they were added, on a goroutine of the
// Messenger. To get messages inside the game loop instead, use [Collect].
//
// Handle panics if the payload type is being collected, or has handlers for another Go type.
func Handle[T any](m *Messenger, rpc RPC[T], callback func(Request[T])) (remove func()) {
	m.handlers.mu.Lock()
	defer m.handlers.mu.Unlock()
	t := receiverOf(m, rpc)
	t.callbacks = append(slices.Clip(t.callbacks), &callback)
	return sync.OnceFunc(func() {
		m.handlers.mu.Lock()
		defer m.handlers.mu.Unlock()
		t.callbacks = slices.DeleteFunc(slices.Clone(t.callbacks), func(c *func(Request[T])) bool { return c == &callback })
		if len(t.callbacks) == 0 {
			delete(m.handlers.receivers[t.ID], t.Type)
		}
	})
}

// Collect keeps the messages of one RPC and payload type until the game loop drains them. It
// panics if the payload type has callbacks, or is being collected already.
func Collect[T any](m *Messenger, rpc RPC[T]) *Requests[T] {
	m.handlers.mu.Lock()
	defer m.handlers.mu.Unlock()
	t := receiverOf(m, rpc)
	if len(t.callbacks) > 0 {
		panic(fmt.Sprintf("client: type %q of handler %d has callbacks already", t.Type, t.ID))
	}
	t.requests = &Requests[T]{messenger: m}
	return t.requests
}

func (t *typedReceiver[T]) codec() Codec { return t.Codec }

func (t *typedReceiver[T]) decode(payload []byte) (any, error) {
	value := new(T)
	var err error
	if panicked := catchPanic(func() { err = t.Codec.Unmarshal(payload, value) }); panicked != nil {
		return nil, panicked
	}
	return value, err
}

func (t *typedReceiver[T]) receive(d *delivery) {
	m := t.messenger
	m.handlers.mu.RLock()
	callbacks := t.callbacks
	requests := t.requests
	m.handlers.mu.RUnlock()
	if requests != nil {
		requests.waiting.Push(d)
		return
	}
	defer m.finish(d)
	request, wanted := requestOf[T](m, d)
	if !wanted {
		return
	}
	for _, callback := range callbacks {
		if err := catchPanic(func() { (*callback)(request) }); err != nil {
			m.fail(d.errorOf(ErrPanic, err))
		}
	}
}

// requestOf resolves the recipients of a decoded delivery. wanted is false if it has none here.
func requestOf[T any](m *Messenger, d *delivery) (_ Request[T], wanted bool) {
	to, wanted := m.resolveRecipients(d)
	if wanted {
		m.handled.Add(1)
	}
	value, _ := d.decoded.value.(*T)
	return Request[T]{
		Value: *value, ID: d.GetId(), Payload: d.payload, From: d.source(), To: to,
		AllPlayers: d.GetAllPlayers(), Except: d.GetExcludeIdentities(), ForShard: d.GetForShard(), Hops: int(d.GetHops()),
	}, wanted
}

// Requests holds messages for a game loop. Drain it regularly: messages that wait here are not
// acknowledged, and once there are 8,192 of them, the shard's whole inbox waits too.
type Requests[T any] struct {
	messenger *Messenger
	waiting   async.Queue[*delivery]
}

// Len returns the number of messages that are waiting.
func (r *Requests[T]) Len() int { return r.waiting.Len() }

// Drain yields the messages that are waiting now, oldest first. Each is for the players who are
// on this shard at the moment that it is yielded. For those who have left, it is handed back.
func (r *Requests[T]) Drain() iter.Seq[Request[T]] {
	return func(yield func(Request[T]) bool) {
		for range r.Len() {
			d, ok := r.waiting.Pop()
			if !ok || !r.yieldOne(d, yield) {
				return
			}
		}
	}
}

// yieldOne finishes the delivery even if the loop's body panics.
func (r *Requests[T]) yieldOne(d *delivery, yield func(Request[T]) bool) (wantsMore bool) {
	defer r.messenger.finish(d)
	request, wanted := requestOf[T](r.messenger, d)
	return !wanted || yield(request)
}
