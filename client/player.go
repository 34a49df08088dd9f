package client

import (
	"strings"
	"sync"
	"time"
	"unique"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/intervals"
)

// A phase is where a local stay is in its life.
type phase uint8

const (
	arriving phase = iota
	deciding
	ended
	// rejected is a stay that never began, because of the arguments of Join.
	rejected
)

// Player is a local stay: one visit of a player to this shard, during which the shard
// decides their intervals. Get one from [Client.Join]. It is safe for concurrent use.
type Player struct {
	// Among many players, most of a check's time goes to fetching the player from memory.
	// So all that it reads comes first, up to the start of the table.

	// mu guards all but identityHash, joinedAt, client and identity, which never change.
	// Take the session's lock first if both are needed.
	mu    sync.Mutex
	phase phase
	// confirmed says that the store knows of this stay.
	confirmed bool
	// writeQueued says that a write of its intervals waits for a batch.
	writeQueued bool
	// identityHash tells a call of another player without a fetch of identity's text.
	identityHash uint32
	refused      refusalCount
	// joinedAt is on the process's clock.
	joinedAt time.Duration
	client   *Client
	table    intervals.Table

	identity string
	// firstRefusal gives the message of those in refused.
	firstRefusal             Verdict
	refusedLink, changedLink listLink

	connection string
	// lastLift is the number of the latest lift that was applied to the table.
	lastLift int64
	// replaced is the connection of the stay on this shard whose table this one took
	// over, if any. A lift that names it still applies.
	replaced string
	// joining is the connect that has not been answered yet, or nil.
	joining *joining

	ready chan struct{}
	// arrival is the zero value until the connect is answered.
	arrival unique.Handle[storedArrival]
	// err is why there is no arrival.
	err error

	// store and lanes are nil unless calls have gone to the store lately.
	store map[intervals.Key]*storeKey
	lanes map[int32]*lane
}

// A storedArrival is the answer to a connect, in a form that players can share: most
// get the same.
type storedArrival struct {
	outcome  Outcome
	handover Handover
	// send joins the modules with sendSeparator.
	send string
}

// sendSeparator is in no UTF-8 text.
const sendSeparator = "\xff"

func storeArrival(arrival Arrival) unique.Handle[storedArrival] {
	return unique.Make(storedArrival{arrival.Outcome, arrival.Handover, strings.Join(arrival.Send, sendSeparator)})
}

func (a storedArrival) of(stay Stay) Arrival {
	arrival := Arrival{Stay: stay, Outcome: a.outcome, Handover: a.handover}
	if a.send != "" {
		arrival.Send = strings.Split(a.send, sendSeparator)
	}
	return arrival
}

// isAnswered needs the lock.
func (p *Player) isAnswered() bool {
	return p.arrival != unique.Handle[storedArrival]{}
}

// Stay returns the player's identity and connection, as marks and messages take them.
// The connection changes if the shard's mission is finished from elsewhere.
func (p *Player) Stay() Stay {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stay()
}

func (p *Player) stay() Stay {
	return Stay{p.identity, p.connection}
}

// Ready returns a channel that closes on arrival: when the cluster has answered the
// connect, when it has not for three seconds, or when the stay ends.
func (p *Player) Ready() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ready
}

// Arrival returns the cluster's answer to the connect. It does not wait. Until there
// is an answer, the error says why not, and only Stay is set. The client keeps trying
// for as long as the stay lasts, so a later call may succeed.
func (p *Player) Arrival() (Arrival, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.isAnswered():
		return p.arrival.Value().of(p.stay()), nil
	case p.err != nil:
		return Arrival{Stay: p.stay()}, p.err
	case p.phase == ended:
		return Arrival{Stay: p.stay()}, api.Errorf(api.CodeUnavailable, "the stay ended before its connect was answered")
	default:
		return Arrival{Stay: p.stay()}, api.Errorf(api.CodeUnavailable, "the connect has not been answered yet")
	}
}

// Transfer ends the stay of a player who is on the way to another shard, and hands
// their intervals over in the background. Call it before the player is sent there.
// It does nothing if the stay has ended.
func (p *Player) Transfer() {
	p.client.endStay(p, true)
}

// Leave ends the stay of a player who has left the game. In the background, the cluster
// clears their marks, and their intervals unless those survive a disconnect. It does
// nothing if the stay has ended.
func (p *Player) Leave() {
	p.client.endStay(p, false)
}
