package client

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/shardwarden/shardwarden/api"
)

const (
	// maxStays bounds the players that the client keeps track of.
	maxStays = 1 << 20
	// wholeGate is more than the connects that can be under way.
	wholeGate = 1 << 40
)

// A session is the shard's current mission and the players who are here.
type session struct {
	mu      sync.Mutex
	mission string
	// finishing is set while FinishMission runs. Connects of joined players wait then.
	finishing bool
	closed    bool

	// A player is in at most one of connected, joined and recalled. The last keeps
	// ended stays for a while, so that Check refuses their calls too.
	connected map[string]connectedStay
	joined    map[string]*Player
	recalled  map[string]*Player
	// departures are the disconnects of local stays that have not been answered.
	departures     map[string][]*departure
	departureCount int

	// hasJoined is set by the first Join.
	hasJoined atomic.Bool
	// gate keeps a connect from landing in a mission that is being finished. Unlike a
	// sync.RWMutex, it can be waited for with a deadline.
	gate *semaphore.Weighted
	// renamed tells the sync loop of a new mission.
	renamed signal
}

// A connectedStay is one whose intervals the store decides.
type connectedStay struct {
	connection string
	since      time.Time
}

func (s *session) init(mission string) {
	s.mission = mission
	s.connected = map[string]connectedStay{}
	s.joined = map[string]*Player{}
	s.recalled = map[string]*Player{}
	s.departures = map[string][]*departure{}
	s.gate = semaphore.NewWeighted(wholeGate)
	s.renamed = newSignal()
}

func (s *session) current() (mission string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mission
}

// isRunning reports whether mission is the current one, and not being finished. What
// the cluster says of any other is the result of this client's own doing.
func (s *session) isRunning(mission string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mission == mission && !s.finishing
}

// replace goes on in a new mission if finished is still running. It keeps the stays:
// some may have begun after the old mission was finished.
func (s *session) replace(finished string) (replaced bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mission != finished || s.finishing {
		return false
	}
	s.mission = rand.Text()
	return true
}

// enter waits until no mission is being finished, and keeps it so until exit.
func (s *session) enter(ctx context.Context) error {
	if s.gate.Acquire(ctx, 1) != nil {
		return api.Errorf(api.CodeUnavailable, "time ran out before the connect could be sent")
	}
	return nil
}

func (s *session) exit() {
	s.gate.Release(1)
}

// begin comes before the connect: messages that were held arrive before its reply.
func (s *session) begin(stay Stay) (mission string, undo func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.recalled, stay.Identity)
	previous, known := s.connected[stay.Identity]
	hasRoom := known || len(s.connected) < maxStays
	if hasRoom && previous.connection != stay.Connection && s.joined[stay.Identity] == nil {
		s.connected[stay.Identity] = connectedStay{stay.Connection, time.Now()}
	}
	return s.mission, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case s.connected[stay.Identity].connection != stay.Connection:
		case known:
			s.connected[stay.Identity] = previous
		default:
			delete(s.connected, stay.Identity)
		}
	}
}

// find returns the stay of a player who is here, joined or connected.
func (s *session) find(identity string) (_ Stay, here bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.joined[identity]; p != nil {
		return p.Stay(), true
	}
	stay, here := s.connected[identity]
	return Stay{identity, stay.connection}, here
}

// decider returns the local stay that judges the calls of identity, or nil.
func (s *session) decider(identity string) *Player {
	if !s.hasJoined.Load() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.joined[identity]; p != nil {
		return p
	}
	return s.recalled[identity]
}

// end forgets a connected stay, but not a later one of the same player.
func (s *session) end(stay Stay) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.connected[stay.Identity].connection == stay.Connection {
		delete(s.connected, stay.Identity)
	}
}

// left ends a stay, and returns it with its connection if that was left out and is
// known. For a local stay it also returns the disconnect, which is sent in the background.
func (c *Client) left(stay Stay, transfer bool) (Stay, *departure) {
	if p := c.session.decider(stay.Identity); p != nil && (stay.Connection == "" || stay == p.Stay()) {
		stay = p.Stay()
		if d := c.endStay(p, transfer); d != nil {
			return stay, d
		}
	}
	s := &c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	connected, known := s.connected[stay.Identity]
	if known && (stay.Connection == "" || stay.Connection == connected.connection) {
		delete(s.connected, stay.Identity)
		return Stay{stay.Identity, connected.connection}, nil
	}
	// A second disconnect, without the intervals, could overtake the first.
	for _, d := range s.departures[stay.Identity] {
		if stay.Connection == "" || d.stay == stay {
			return d.stay, d
		}
	}
	return stay, nil
}
