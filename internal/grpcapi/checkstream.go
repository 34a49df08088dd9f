package grpcapi

import (
	"errors"
	"io"
	"sync"

	"github.com/shardwarden/shardwarden/api"
)

// batchesPerStream bounds one stream's work in progress. Past it, the stream is
// not read, and gRPC's flow control holds the sender back.
const batchesPerStream = 64

// A checkStream judges batches side by side, so that one that waits (for the
// store, or for an unknown id) delays no other. Its workers take turns at reading,
// and each judges what it has read: handing a batch over would cost a wake-up.
type checkStream struct {
	door
	stream api.Shardwarden_CheckStreamServer

	sending sync.Mutex
	reading sync.Mutex
	ended   bool       // guarded by reading
	failure chan error // of the read that ended it

	mu            sync.Mutex
	workers, busy int
	over          bool
	unanswered    sync.WaitGroup
}

func (d door) CheckStream(stream api.Shardwarden_CheckStreamServer) (err error) {
	s := &checkStream{door: d, stream: stream, failure: make(chan error, 1), workers: 1}
	go s.work() // Recv ends when this method returns
	select {
	case err = <-s.failure:
	case <-d.Draining():
		err = d.Ready()
	}
	s.mu.Lock()
	s.over = true
	s.mu.Unlock()
	s.unanswered.Wait()
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s *checkStream) work() {
	for batch := s.next(); batch != nil; batch = s.next() {
		reply, err := s.CheckBatch(s.stream.Context(), batch)
		if err != nil {
			reply = &api.CheckStreamResponse{Error: api.AsError(err)}
		}
		reply.Id = batch.GetId()
		s.Count(reply, err)
		s.sending.Lock()
		_ = s.stream.Send(reply) // Recv reports a broken stream
		s.sending.Unlock()

		s.mu.Lock()
		s.busy--
		s.mu.Unlock()
		s.unanswered.Done()
	}
}

// next returns nil when the stream is over.
func (s *checkStream) next() *api.CheckStreamRequest {
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.ended {
		return nil
	}
	batch, err := s.stream.Recv()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended = err != nil || s.over; s.ended {
		s.failure <- err
		return nil
	}
	s.unanswered.Add(1)
	if s.busy++; s.busy == s.workers && s.workers < batchesPerStream {
		s.workers++
		go s.work()
	}
	return batch
}
