package transport

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
)

const (
	// maxBatchesPerStream bounds one stream's work in progress. At that limit the stream
	// is not read, and gRPC's flow control holds the sender back.
	maxBatchesPerStream = 64
	// A batch of at most this weight needs no reservation if its stream has no other.
	// So a token that has used up its budget can still check calls, one batch at a time.
	exemptBatchWeight = 64 << 10
)

// A checkStream judges batches concurrently, so that one that waits (for the store, or
// for an unknown id) delays no other. Its workers take turns to read, and each judges
// the batch that it has read: passing it to another goroutine would cost a wake-up.
type checkStream struct {
	*Stream

	sendMu sync.Mutex

	readMu    sync.Mutex
	readEnded bool
	// readErr gets the error of the last read.
	readErr chan error

	mu            sync.Mutex
	workers, busy int
	closing       bool
	unanswered    sync.WaitGroup
}

func serveCheckStream(stream *Stream) (err error) {
	s := &checkStream{Stream: stream, readErr: make(chan error, 1), workers: 1}
	go s.work()
	select {
	case err = <-s.readErr:
	case <-s.api.Services.Lifecycle.Draining():
		err = s.api.Services.Lifecycle.Ready()
	}
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	s.unanswered.Wait()
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s *checkStream) work() {
	for {
		batch, share, ok := s.next()
		if !ok {
			share.Return()
			return
		}
		s.answer(batch)
		share.Return() // only now, since a client that does not read blocks the answer

		s.mu.Lock()
		s.busy--
		s.mu.Unlock()
		s.unanswered.Done()
	}
}

// judge reaches Checks.CheckBatch, through the stream's row in operations.go.
func (s *checkStream) judge(batch *api.CheckStreamRequest) (*api.CheckStreamResponse, error) {
	if err := s.api.Guard.CheckRate(access.CallerOf(s.ctx)); err != nil {
		s.api.Count(s.op, err)
		return nil, err
	}
	result, err := s.handle(batch)
	reply, _ := result.(*api.CheckStreamResponse)
	return reply, err
}

// answer judges a batch and sends the reply.
func (s *checkStream) answer(batch *api.CheckStreamRequest) {
	reply, err := s.judge(batch)
	if err != nil {
		reply = &api.CheckStreamResponse{Error: api.AsError(err)}
	}
	reply.Id = batch.GetId()
	s.sendMu.Lock()
	defer s.sendMu.Unlock()
	_ = s.conn.Send(reply) // the next read reports a broken stream
}

// next reads a batch, and starts another worker if all are then busy. It is not ok once
// the stream has ended.
func (s *checkStream) next() (_ *api.CheckStreamRequest, _ limits.Share, ok bool) {
	s.readMu.Lock()
	defer s.readMu.Unlock()
	if s.readEnded {
		return nil, limits.Share{}, false
	}
	batch := &api.CheckStreamRequest{}
	share, err := s.api.receive(s.ctx, s.op, s.conn, batch, s.reserve)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || s.closing {
		s.readEnded = true
		s.readErr <- err
		return nil, share, false
	}
	s.unanswered.Add(1)
	s.busy++
	if s.busy == s.workers && s.workers < maxBatchesPerStream {
		s.workers++
		go s.work()
	}
	return batch, share, true
}

func (s *checkStream) reserve(ctx context.Context, owner string, weight int) (limits.Share, error) {
	if weight <= exemptBatchWeight && s.idle() {
		return limits.Share{}, nil
	}
	return s.api.Memory.Batches.Take(ctx, owner, weight)
}

func (s *checkStream) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.busy == 0
}
