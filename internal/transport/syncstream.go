package transport

import (
	"cmp"
	"errors"
	"io"

	"github.com/shardwarden/shardwarden/api"
)

// A pendingSync is a request that a goroutine is reading from a stream.
type pendingSync struct {
	// arrived is closed once request or err is set.
	arrived chan struct{}
	request api.SyncStreamRequest
	err     error
}

func readNextSync(stream *Stream) *pendingSync {
	next := &pendingSync{arrived: make(chan struct{})}
	go func() {
		defer close(next.arrived)
		next.err = stream.Receive(&next.request)
	}()
	return next
}

// syncStream answers syncs in order. The arrival of one ends the wait of the previous
// one, and the first that fails ends the stream. Each is counted as a Sync.
func (a *API) syncStream(stream *Stream) error {
	lifecycle := a.Services.Lifecycle
	countedAs := a.Operation("Sync")
	next := readNextSync(stream)
	for {
		select {
		case <-next.arrived:
		case <-lifecycle.Draining():
			return lifecycle.Ready()
		}
		if errors.Is(next.err, io.EOF) {
			return nil
		}
		if next.err != nil {
			return next.err
		}
		request, err := syncOf(&next.request)
		if err != nil {
			return err
		}
		next = readNextSync(stream)

		var reply *api.SyncResponse
		err = lifecycle.CaughtUp()
		if err == nil {
			reply, err = a.Services.Players.SyncUntil(stream.ctx, request, next.arrived)
		}
		a.Count(countedAs, err)
		if err != nil {
			return err
		}
		if err := stream.conn.Send(&api.SyncStreamResponse{Sync: reply}); err != nil {
			return err
		}
	}
}

// syncOf returns the sync in a request, with the shard for which the request was authorized.
func syncOf(request *api.SyncStreamRequest) (*api.SyncRequest, error) {
	sync := cmp.Or(request.GetSync(), &api.SyncRequest{})
	if sync.GetShard() != "" && sync.GetShard() != request.GetShard() {
		return nil, api.Errorf(api.CodeInvalidArgument, "sync names shard %.64q in a request of %.64q", sync.GetShard(), request.GetShard())
	}
	sync.Shard = request.GetShard()
	return sync, nil
}
