package relay

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
)

// An envelope is the body of an [inbox.Message]. It is stored as the number of stays (16
// bits), each stay in microseconds (64 bits), and the delivery in protobuf.
type envelope struct {
	*api.Delivery
	// In an inbox, stays has the stay of each identity that the message was routed to. In a
	// player's box, it has the stay that handed the message back, if one did.
	stays []time.Duration
}

// rescued stands for the stay of a player whose copy has been taken out of a dead shard's inbox.
const rescued = -time.Microsecond

var errDamaged = errors.New("a box holds a damaged message")

func (e envelope) encode() []byte {
	body := make([]byte, 0, 2+8*len(e.stays)+proto.Size(e.Delivery))
	body = binary.BigEndian.AppendUint16(body, uint16(len(e.stays))) //nolint:gosec // at most MaxList
	for _, stay := range e.stays {
		body = binary.BigEndian.AppendUint64(body, uint64(stay.Microseconds())) //nolint:gosec // decodeEnvelope restores the sign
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

// handedBackBy reports of a message in a player's box whether their present stay has returned it.
func (e envelope) handedBackBy(at connstate.Location) bool {
	return len(e.stays) == 1 && sameStay(e.stays[0], at.Since)
}

// addressees returns the players whom a message in an inbox names, in the order of its stays.
func (e envelope) addressees() []string {
	return e.GetIdentities()[:min(len(e.stays), len(e.GetIdentities()))]
}

// dropRescued takes out the players whose copies have gone another way. It returns false if
// that leaves no recipient.
func (e envelope) dropRescued() bool {
	if !slices.Contains(e.stays, rescued) {
		return true
	}
	var remaining []string
	for i, identity := range e.addressees() {
		if e.stays[i] != rescued {
			remaining = append(remaining, identity)
		}
	}
	e.Identities = remaining
	return len(remaining) > 0 || e.isForWholeShard()
}

func (e envelope) isForWholeShard() bool { return e.GetAllPlayers() || e.GetForShard() }

// sameStay compares stays in microseconds, as they are stored.
func sameStay(a, b time.Duration) bool { return a.Microseconds() == b.Microseconds() }
