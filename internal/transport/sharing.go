package transport

import (
	"bytes"
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/service/catalog"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
)

// keepShared is how long a shared reply is kept at least. Shards learn of a change with their
// heartbeats, so their requests come close together but need not overlap.
const keepShared = time.Second

// sharedReplies has the encoded listings of the registry that are being sent. Each is built
// once, and counts against the token that asked first until the last request has released it.
type sharedReplies struct {
	mu    sync.Mutex
	byKey map[sharedKey]*sharedReply
}

type sharedKey struct {
	listing  catalog.ListingKey
	encoding Encoding
}

type sharedReply struct {
	all *sharedReplies
	key sharedKey
	// encoded returns one piece for each protobuf message, or the pieces of one JSON text.
	// Its first call builds them, and the others wait for that.
	encoded func() ([][]byte, error)

	// all.mu guards the rest.
	users int
	share limits.Share
}

// acquire returns the shared form of a listing, which the caller must release.
func (s *sharedReplies) acquire(ctx context.Context, budget *limits.Budget, listing catalog.Listing, encoding Encoding) (*sharedReply, error) {
	key := sharedKey{listing.Key, encoding}
	weight := limits.ReplyWeight(listing.Items())
	share := budget.Share(access.CallerOf(ctx).ID())
	defer share.Return()
	if reply := s.findOrAdd(key, listing, &share, weight); reply != nil {
		return reply, nil
	}
	// The reply is added only once it has room. Otherwise a token that has used up its
	// share would make others wait with it.
	if err := share.Grow(ctx, weight); err != nil {
		return nil, err
	}
	return s.findOrAdd(key, listing, &share, weight), nil
}

// findOrAdd returns nil if the reply is new and there is no room for it. If it adds the reply,
// that takes over the share.
func (s *sharedReplies) findOrAdd(key sharedKey, listing catalog.Listing, share *limits.Share, weight int) *sharedReply {
	s.mu.Lock()
	defer s.mu.Unlock()
	if reply := s.byKey[key]; reply != nil {
		reply.users++
		return reply
	}
	if !share.Resize(weight) {
		return nil
	}
	reply := &sharedReply{all: s, key: key, users: 2, share: *share} // the caller and the timer
	*share = limits.Share{}
	reply.encoded = sync.OnceValues(func() ([][]byte, error) {
		defer time.AfterFunc(keepShared, reply.release)
		pieces, err := encode(listing.Build(), key.encoding)
		reply.resizeTo(pieces)
		return pieces, err
	})
	s.byKey[key] = reply
	return reply
}

// resizeTo replaces the estimate with the real size, if there is room.
func (r *sharedReply) resizeTo(pieces [][]byte) {
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	r.all.mu.Lock()
	defer r.all.mu.Unlock()
	r.share.Resize(size)
}

func (r *sharedReply) release() {
	r.all.mu.Lock()
	defer r.all.mu.Unlock()
	r.users--
	if r.users == 0 {
		delete(r.all.byKey, r.key)
		r.share.Return()
	}
}

func encode(messages []proto.Message, encoding Encoding) (pieces [][]byte, _ error) {
	for _, message := range messages {
		if encoding == JSON {
			wirejson.ReplyInPieces(message, nil, func(piece []byte, _ bool) { pieces = append(pieces, bytes.Clone(piece)) })
			continue
		}
		piece, err := proto.Marshal(message)
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, piece)
	}
	return pieces, nil
}

// share makes reply the encoded form of a listing.
func (a *API) share(ctx context.Context, listing catalog.Listing, encoding Encoding, reply *Reply) (err error) {
	reply.shared, err = a.shared.acquire(ctx, a.Memory.Replies, listing, encoding)
	if err != nil {
		return err
	}
	reply.Encoded, err = reply.shared.encoded()
	return err
}
