package grpcapi

import (
	"cmp"
	"errors"
	"io"

	"github.com/shardwarden/shardwarden/api"
)

// A nextSync is a request that is being read from a stream.
type nextSync struct {
	// arrived is closed once request or err is set.
	arrived chan struct{}
	request *api.SyncStreamRequest
	err     error
}

func readNextSync(stream api.Shardwarden_SyncStreamServer) *nextSync {
	next := &nextSync{arrived: make(chan struct{})}
	go func() { // Recv ends when the stream's handler returns
		defer close(next.arrived)
		next.request, next.err = stream.Recv()
	}()
	return next
}

// SyncStream answers each sync in turn. The first that fails ends the stream.
func (d door) SyncStream(stream api.Shardwarden_SyncStreamServer) error {
	next := readNextSync(stream)
	for {
		select {
		case <-next.arrived:
		case <-d.Draining():
			return asStatus(d.Ready())
		}
		if errors.Is(next.err, io.EOF) {
			return nil
		}
		if next.err != nil {
			return asStatus(next.err)
		}
		request, err := syncOf(next.request)
		if err != nil {
			return err
		}
		next = readNextSync(stream)
		reply, err := d.SyncUntil(stream.Context(), request, next.arrived)
		d.Count(reply, err)
		if err == nil {
			err = stream.Send(&api.SyncStreamResponse{Sync: reply})
		}
		if err != nil {
			return asStatus(err)
		}
	}
}

// syncOf returns the sync of a request, for the shard that its caller was checked for.
func syncOf(request *api.SyncStreamRequest) (*api.SyncRequest, error) {
	sync := cmp.Or(request.GetSync(), &api.SyncRequest{})
	if sync.GetShard() != "" && sync.GetShard() != request.GetShard() {
		return nil, api.Errorf(api.CodeInvalidArgument, "sync names shard %.64q in a request of %.64q", sync.GetShard(), request.GetShard())
	}
	sync.Shard = request.GetShard()
	return sync, nil
}
