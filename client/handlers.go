package client

import (
	"fmt"
	"iter"
	"slices"
	"sync"
)

// Source says where a message came from.
type Source struct {
	// Shard is stamped by the cluster.
	Shard string
	// Stay is the player whose call it is, on that shard. It is empty if the shard
	// itself sent the message.
	Stay Stay
}

// Request is a message that has arrived. Callbacks share it, and must not change it.
type Request[T any] struct {
	Value T
	// Payload is Value as it was encoded, ready for the last hop to a game client.
	Payload []byte
	From    Source

	// To lists the players here whom it names.
	To []Stay
	// AllPlayers says that it is for every player here but those in Except.
	AllPlayers bool
	Except     []string
	// ForShard says that it is for this shard itself.
	ForShard bool

	// ID is the same if the next run of this shard gets the message again. It is empty
	// for one that was served in process.
	ID string
	// Hops counts the shards that its player left before they had handled it. With any,
	// it may have been overtaken by later messages.
	Hops int
}

// handlers has a receiver for each handler id and payload type.
type handlers struct {
	mu        sync.RWMutex
	receivers map[int32]map[string]receiver
}

// A receiver is a [*typed] of any payload type.
type receiver interface {
	codec() Codec
	decode(payload []byte) (value any, err error)
	// receive gets what decode returned.
	receive(a *arrival, value any)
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

// typed has either callbacks or requests. With both, a player who left between the
// callback and the drain would have the callback run on the next shard again.
type typed[T any] struct {
	RPC[T]
	messenger *Messenger
	callbacks []*func(Request[T]) // replaced whole, under the handlers' lock
	requests  *Requests[T]
}

// receiverOf needs the handlers' lock.
func receiverOf[T any](m *Messenger, rpc RPC[T]) *typed[T] {
	h := &m.handlers
	if rpc = rpc.withDefaults(); h.receivers == nil {
		h.receivers = map[int32]map[string]receiver{}
	}
	if h.receivers[rpc.ID] == nil {
		h.receivers[rpc.ID] = map[string]receiver{}
	}
	if h.receivers[rpc.ID][rpc.Type] == nil {
		h.receivers[rpc.ID][rpc.Type] = &typed[T]{RPC: rpc, messenger: m}
	}
	t, sameType := h.receivers[rpc.ID][rpc.Type].(*typed[T])
	if !sameType || t.requests != nil {
		panic(fmt.Sprintf("client: type %q of handler %d is collected already, or has another Go type", rpc.Type, rpc.ID))
	}
	return t
}

// Handle adds a callback for one payload type of a handler id. The callbacks of a
// type run in the order of their adding. It panics if the type is collected, or is
// known under another Go type.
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

// Collect keeps the messages of one payload type until they are drained. It panics
// if the type has callbacks, or is collected already.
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

func (t *typed[T]) codec() Codec { return t.Codec }

func (t *typed[T]) decode(payload []byte) (any, error) {
	value := new(T)
	return value, guarded(func() error { return t.Codec.Unmarshal(payload, value) })
}

func (t *typed[T]) receive(a *arrival, decoded any) {
	m := t.messenger
	value, _ := decoded.(*T)
	m.handlers.mu.RLock()
	callbacks, requests := t.callbacks, t.requests
	m.handlers.mu.RUnlock()
	if requests != nil {
		requests.add(a, value)
		return
	}
	defer m.finish(a)
	if request, wanted := requestOf(m, a, value); wanted {
		for _, callback := range callbacks {
			if err := guarded(func() error { (*callback)(request); return nil }); err != nil {
				_ = m.fail(a.errorOf(ErrPanic, err))
			}
		}
	}
}

func requestOf[T any](m *Messenger, a *arrival, value *T) (_ Request[T], wanted bool) {
	to, wanted := m.claim(a)
	if wanted {
		m.handled.Add(1)
	}
	return Request[T]{
		Value: *value, ID: a.GetId(), Payload: a.payload, From: a.source(), To: to,
		AllPlayers: a.GetAllPlayers(), Except: a.GetExcludeIdentities(), ForShard: a.GetForShard(), Hops: int(a.GetHops()),
	}, wanted
}

// Requests holds messages for a game loop. Drain it regularly: what waits here is
// not acknowledged, and after 8,192 such the shard's whole inbox waits too.
type Requests[T any] struct {
	messenger *Messenger
	mu        sync.Mutex
	waiting   []waitingRequest[T]
}

type waitingRequest[T any] struct {
	*arrival
	value *T
}

func (r *Requests[T]) add(a *arrival, value *T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting = append(r.waiting, waitingRequest[T]{a, value})
}

// Len returns the number of messages that wait.
func (r *Requests[T]) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.waiting)
}

func (r *Requests[T]) next() (first waitingRequest[T]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.waiting) > 0 {
		first, r.waiting[0], r.waiting = r.waiting[0], first, r.waiting[1:]
	}
	return first
}

// Drain yields the messages that wait now, oldest first. Each is for the players who
// are here as it is yielded; for those who have left, it is handed back.
func (r *Requests[T]) Drain() iter.Seq[Request[T]] {
	return func(yield func(Request[T]) bool) {
		for range r.Len() {
			if next := r.next(); next.arrival == nil || !r.offer(next, yield) {
				return
			}
		}
	}
}

func (r *Requests[T]) offer(next waitingRequest[T], yield func(Request[T]) bool) (goOn bool) {
	defer r.messenger.finish(next.arrival)
	request, wanted := requestOf(r.messenger, next.arrival, next.value)
	return !wanted || yield(request)
}
