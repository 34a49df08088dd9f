package checkbatch

import (
	"context"
	"sync"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/failover"
)

// streams has a stream for each link that has not ended yet.
type streams struct {
	mu     sync.Mutex
	byLink map[*failover.Link]*stream
}

// A stream matches the replies of one CheckStream, which come in any order, to their requests.
type stream struct {
	// sending is held to open the gRPC stream, and to send on it.
	sending sync.Mutex
	grpc    api.Shardwarden_CheckStreamClient

	mu      sync.Mutex
	lastID  uint64
	waiters map[uint64]chan *api.CheckStreamResponse

	broken chan struct{}
	err    error // set before broken closes
}

func newStream() *stream {
	return &stream{waiters: map[uint64]chan *api.CheckStreamResponse{}, broken: make(chan struct{})}
}

func (all *streams) of(link *failover.Link) *stream {
	all.mu.Lock()
	defer all.mu.Unlock()
	if s := all.byLink[link]; s != nil {
		return s
	}
	s := newStream()
	all.byLink[link] = s
	context.AfterFunc(link.Context(), func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.byLink, link)
	})
	return s
}

// replace gives a link a new stream for a broken one, unless another request already has.
func (all *streams) replace(link *failover.Link, broken *stream) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byLink[link] == broken {
		all.byLink[link] = newStream()
	}
}

// roundTrip gives request an id, sends it on the link's stream, and waits for its reply.
func (b *Batcher) roundTrip(ctx context.Context, link *failover.Link, request *api.CheckStreamRequest) (*api.CheckStreamResponse, error) {
	s := b.streams.of(link)
	id, replies := s.addWaiter()
	defer s.removeWaiter(id)
	request.Id = id

	// Opening and sending can block on a frozen node. Only the end of the link frees them.
	stopWatchdog := context.AfterFunc(ctx, func() { b.pool.Abort(link) })
	err := s.send(link, request)
	stopWatchdog()
	if err != nil {
		return nil, err
	}

	select {
	case reply := <-replies:
		if reply.GetError() != nil {
			return nil, reply.GetError()
		}
		return reply, nil
	case <-s.broken:
		failure := api.AsError(s.err)
		if failure.GetCode() == api.CodeUnauthenticated {
			return nil, failure // no other node would take the token either
		}
		if failure.GetRetryAfterMs() > 0 { // the token was over its rate when the stream opened
			b.streams.replace(link, s)
			return nil, failure
		}
		return nil, api.Errorf(api.CodeUnavailable, "%s: %s", link.Address, failure.GetMessage())
	case <-ctx.Done():
		return nil, api.Errorf(api.CodeUnavailable, "%s did not answer in time", link.Address)
	}
}

// send opens the gRPC stream if this is its first request.
func (s *stream) send(link *failover.Link, request *api.CheckStreamRequest) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	if s.grpc == nil {
		opened, err := link.CheckStream(link.Context())
		if err != nil {
			return err
		}
		s.grpc = opened
		go s.receive() // ends with the link
	}
	_ = s.grpc.Send(request) // if it fails, Recv returns the cause
	return nil
}

func (s *stream) receive() {
	defer close(s.broken)
	for {
		reply, err := s.grpc.Recv()
		if err != nil {
			s.err = err
			return
		}
		if waiter := s.removeWaiter(reply.GetId()); waiter != nil {
			waiter <- reply
		}
	}
}

func (s *stream) addWaiter() (id uint64, _ chan *api.CheckStreamResponse) {
	waiter := make(chan *api.CheckStreamResponse, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	s.waiters[s.lastID] = waiter
	return s.lastID, waiter
}

// removeWaiter returns nil if the waiter has been removed before.
func (s *stream) removeWaiter(id uint64) chan *api.CheckStreamResponse {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiter := s.waiters[id]
	delete(s.waiters, id)
	return waiter
}
