package transport

import (
	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/internal/transport/limits"
)

// Encoding is the form in which an endpoint sends replies.
type Encoding int

// The encodings.
const (
	JSON Encoding = iota
	Protobuf
)

// Reply is the answer to a request, and the memory that is reserved for both.
type Reply struct {
	// Message is nil if the reply is Encoded.
	Message proto.Message
	// Encoded is the reply in pieces. Other requests share them, so they must not be modified.
	Encoded [][]byte

	decoded, built limits.Share
	shared         *sharedReply
}

// HoldsMemory reports whether [Reply.Release] has anything to do. For most replies it has not.
func (r *Reply) HoldsMemory() bool {
	return r.shared != nil || !r.decoded.Empty() || !r.built.Empty()
}

// Release gives the memory back. A second call does nothing.
func (r *Reply) Release() {
	r.decoded.Return()
	r.built.Return()
	if r.shared != nil {
		r.shared.release()
		r.shared = nil
	}
}
