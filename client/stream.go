package client

import (
	"context"
	"sync"

	"github.com/shardwarden/shardwarden/api"
)

// A checkStream matches replies, which come in any order, to their frames.
type checkStream struct {
	api.Shardwarden_CheckStreamClient

	sending sync.Mutex

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]chan *api.CheckStreamResponse

	broken chan struct{}
	err    error // set before broken is closed
}

// check sends one frame on the link's stream, and waits for its answer.
func (l *link) check(ctx context.Context, c *Client, f *frame) ([]*api.Exception, error) {
	// Opening and sending can block on a frozen node. Only ending the link frees them.
	sent := context.AfterFunc(ctx, func() { c.nodes.abandon(l) })
	stream, err := l.openStream()
	if err != nil {
		sent()
		return nil, err
	}
	id, reply := stream.expect()
	defer stream.forget(id)
	stream.sending.Lock()
	_ = stream.Send(&api.CheckStreamRequest{Id: id, Shard: c.config.Shard, Passed: f.passed}) // Recv gives the cause
	stream.sending.Unlock()
	sent()

	select {
	case answer := <-reply:
		if answer.GetError() != nil {
			return nil, answer.GetError()
		}
		return answer.GetExceptions(), expectVerdicts(int(answer.GetPassed()), f.sent)
	case <-stream.broken:
		if failure := api.AsError(stream.err); failure.GetCode() == api.CodeUnauthenticated {
			return nil, failure // no other node would take the token either
		}
		return nil, api.Errorf(api.CodeUnavailable, "%s: %s", l.address, api.AsError(stream.err).GetMessage())
	case <-ctx.Done():
		return nil, api.Errorf(api.CodeUnavailable, "%s did not answer in time", l.address)
	}
}

func (l *link) openStream() (*checkStream, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stream != nil {
		return l.stream, nil
	}
	raw, err := l.CheckStream(l.ctx)
	if err != nil {
		return nil, err
	}
	l.stream = &checkStream{Shardwarden_CheckStreamClient: raw, waiting: map[uint64]chan *api.CheckStreamResponse{}, broken: make(chan struct{})}
	go l.stream.receive() // ends with the link
	return l.stream, nil
}

func (s *checkStream) expect() (uint64, chan *api.CheckStreamResponse) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	s.waiting[s.lastID] = make(chan *api.CheckStreamResponse, 1)
	return s.lastID, s.waiting[s.lastID]
}

func (s *checkStream) forget(id uint64) chan *api.CheckStreamResponse {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply := s.waiting[id]
	delete(s.waiting, id)
	return reply
}

func (s *checkStream) receive() {
	defer close(s.broken)
	for {
		answer, err := s.Recv()
		if err != nil {
			s.err = err
			return
		}
		if reply := s.forget(answer.GetId()); reply != nil {
			reply <- answer
		}
	}
}
