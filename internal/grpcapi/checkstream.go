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

// CheckStream judges batches side by side, so that one that waits (for the
// store, or for an unknown id) delays no other.
func (d door) CheckStream(stream api.Shardwarden_CheckStreamServer) error {
	batches, failure := make(chan *api.CheckStreamRequest), make(chan error, 1)
	go func() { failure <- receive(stream, batches) }() // Recv ends when this method returns

	// Workers last as long as the stream, so their grown stacks are used again.
	work := make(chan *api.CheckStreamRequest)
	var workers sync.WaitGroup
	var sending sync.Mutex
	defer workers.Wait()
	defer close(work)
	for started := 0; ; {
		select {
		case err := <-failure:
			return err
		case <-d.Draining():
			return d.Ready()
		case batch := <-batches:
			select {
			case work <- batch:
				continue
			default:
			}
			if started < batchesPerStream {
				started++
				workers.Go(func() {
					for batch := range work {
						reply := d.checkBatch(stream, batch)
						sending.Lock()
						_ = stream.Send(reply) // Recv reports a broken stream
						sending.Unlock()
					}
				})
			}
			work <- batch
		}
	}
}

func receive(stream api.Shardwarden_CheckStreamServer, batches chan<- *api.CheckStreamRequest) error {
	for {
		batch, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		select {
		case batches <- batch:
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
}

func (d door) checkBatch(stream api.Shardwarden_CheckStreamServer, batch *api.CheckStreamRequest) *api.CheckStreamResponse {
	verdicts, err := d.CheckBatch(stream.Context(), batch)
	reply := &api.CheckStreamResponse{Id: batch.GetId(), Verdicts: verdicts}
	if err != nil {
		reply.Error = api.AsError(err)
	}
	d.Count(reply, err)
	return reply
}
