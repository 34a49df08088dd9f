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

// A batch keeps its share of memory until its answer is on its way.
type batch struct {
	parcel
	request *api.CheckStreamRequest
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
	b := &batch{parcel: parcel{alone: s.idle}}
	defer b.share.Return()
	for s.next(b) {
		reply, err := s.CheckBatch(s.stream.Context(), b.request)
		if err != nil {
			reply = &api.CheckStreamResponse{Error: api.AsError(err)}
		}
		reply.Id = b.request.GetId()
		s.Count(reply, err)
		s.sending.Lock()
		_ = s.stream.Send(reply) // Recv reports a broken stream
		s.sending.Unlock()
		b.request, b.data = nil, nil // an idle worker must not keep them
		b.share.Return()

		s.mu.Lock()
		s.busy--
		s.mu.Unlock()
		s.unanswered.Done()
	}
}

func (s *checkStream) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.busy == 0
}

// next fills b, unless the stream is over.
func (s *checkStream) next(b *batch) bool {
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.ended {
		return false
	}
	b.request = new(api.CheckStreamRequest)
	err := s.stream.RecvMsg(b)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended = err != nil || s.over; s.ended {
		s.failure <- err
		return false
	}
	s.unanswered.Add(1)
	if s.busy++; s.busy == s.workers && s.workers < batchesPerStream {
		s.workers++
		go s.work()
	}
	return true
}
