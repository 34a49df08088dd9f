package relay

import (
	"encoding/binary"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
)

// An envelope is the body of an [inbox.Message]. It is stored as the number of stays (16
// bits), each stay in microseconds (64 bits), and the delivery in protobuf.
type envelope struct {
	*api.Delivery
	// In an inbox, stays has the stay of each identity that the message was routed to. In a
	// player's box, it has the stay that handed the message back, if one did.
	stays []time.Duration
}

var errDamaged = errors.New("a box holds a damaged message")

func (e envelope) encode() []byte {
	body := make([]byte, 0, 2+8*len(e.stays)+proto.Size(e.Delivery))
	body = binary.BigEndian.AppendUint16(body, uint16(len(e.stays))) //nolint:gosec // at most MaxList
	for _, stay := range e.stays {
		body = binary.BigEndian.AppendUint64(body, uint64(stay.Microseconds())) //nolint:gosec // not negative
	}
	body, _ = proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(body, e.Delivery) // its text has been checked
	return body
}

func decodeEnvelope(body []byte) (envelope, error) {
	if len(body) < 2 || len(body) < 2+8*int(binary.BigEndian.Uint16(body)) {
		return envelope{}, errDamaged
	}
	e := envelope{new(api.Delivery), make([]time.Duration, binary.BigEndian.Uint16(body))}
	for i := range e.stays {
		e.stays[i] = time.Duration(binary.BigEndian.Uint64(body[2+8*i:])) * time.Microsecond //nolint:gosec // as it was written
	}
	if proto.Unmarshal(body[2+8*len(e.stays):], e.Delivery) != nil {
		return envelope{}, errDamaged
	}
	return e, nil
}

// sameStay compares stays in microseconds, as they are stored.
func sameStay(a, b time.Duration) bool { return a.Microseconds() == b.Microseconds() }
