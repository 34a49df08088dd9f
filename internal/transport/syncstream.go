package transport

import (
	"cmp"
	"errors"
	"io"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
)

// A pendingSync is a request that a goroutine is reading from a stream.
type pendingSync struct {
	// arrived is closed once the other fields are set.
	arrived chan struct{}
	request api.SyncStreamRequest
	share   limits.Share
	err     error
}

func readNextSync(stream *Stream) *pendingSync {
	next := &pendingSync{arrived: make(chan struct{})}
	go func() {
		defer close(next.arrived)
		next.share, next.err = stream.receiveLarge(&next.request)
	}()
	return next
}

// discard waits for the read, which ends with the stream at the latest, and returns its memory.
func (p *pendingSync) discard() {
	<-p.arrived
	p.share.Return()
}

// syncStream answers syncs in order. The arrival of one ends the wait of the previous
// one, and the first that fails ends the stream.
func (a *API) syncStream(stream *Stream) error {
	lifecycle := a.Services.Lifecycle
	next := readNextSync(stream)
	defer func() { go next.discard() }()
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
		share := next.share
		next = readNextSync(stream)
		err = a.answerSync(stream, request, next.arrived)
		share.Return()
		if err != nil {
			return err
		}
	}
}

// answerSync counts the request as a Sync.
func (a *API) answerSync(stream *Stream, request *api.SyncRequest, nextArrived <-chan struct{}) error {
	var reply *api.SyncResponse
	err := a.Services.Lifecycle.CaughtUp()
	if err == nil {
		reply, err = a.Services.Players.SyncUntil(stream.ctx, request, nextArrived)
	}
	a.Count(a.Operation("Sync"), err)
	if err != nil {
		return err
	}
	return stream.conn.Send(&api.SyncStreamResponse{Sync: reply})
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
