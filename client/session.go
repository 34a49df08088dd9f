package client

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/async"
)

const (
	// maxStays bounds each of the session's maps of players.
	maxStays = 1 << 20
	// missionLockWeight is the whole weight of the mission lock: more than there can be connects.
	missionLockWeight = 1 << 40
)

// A session is the shard's current mission and the players who are here.
type session struct {
	mu      sync.Mutex
	mission string
	// finishing is set while FinishMission runs. The connects of joined players wait for that.
	finishing bool
	closed    bool

	// A player is in at most one of these three. The store decides the intervals of connected
	// players. recalled keeps ended stays for a while, so that Check refuses their calls too.
	connected map[string]connectedStay
	joined    map[string]*Player
	recalled  map[string]*Player
	// disconnects are those of local stays that have not been answered, by identity.
	disconnects     map[string][]*localDisconnect
	disconnectCount int

	// The rest need no lock.

	// hasJoined is set by the first Join.
	hasJoined atomic.Bool
	// missionLock keeps a connect from landing in a mission that is being finished. It is a
	// read-write lock that can be waited for with a deadline: connects share it.
	missionLock *semaphore.Weighted
	// missionChanged tells the sync loop that FinishMission has begun a new mission.
	missionChanged async.Signal
	// handoverWaiters bounds the connects that wait for a hand-over in a request of their own.
	handoverWaiters *semaphore.Weighted
}

// A connectedStay is one that Connect has begun.
type connectedStay struct {
	connection string
	since      time.Time
}

func (s *session) init(mission string) {
	s.mission = mission
	s.connected = map[string]connectedStay{}
	s.joined = map[string]*Player{}
	s.recalled = map[string]*Player{}
	s.disconnects = map[string][]*localDisconnect{}
	s.missionLock = semaphore.NewWeighted(missionLockWeight)
	s.missionChanged = async.NewSignal()
	s.handoverWaiters = semaphore.NewWeighted(maxHandoverWaiters)
}

func (s *session) currentMission() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mission
}

// isRunning reports whether mission is the current one, and is not being finished. If the
// cluster says that any other is over, this client has caused that itself.
func (s *session) isRunning(mission string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mission == mission && !s.finishing
}

// replaceMission goes on in a new mission, if finished is still the running one. It keeps
// the stays: some may have begun after the old mission was finished.
func (s *session) replaceMission(finished string) (replaced bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mission != finished || s.finishing {
		return false
	}
	s.mission = rand.Text()
	return true
}

// holdMission waits until no mission is being finished, and keeps it so until releaseMission.
func (s *session) holdMission(ctx context.Context) error {
	if err := s.missionLock.Acquire(ctx, 1); err != nil {
		return api.Errorf(api.CodeUnavailable, "time ran out before the connect could be sent")
	}
	return nil
}

func (s *session) releaseMission() {
	s.missionLock.Release(1)
}

// addConnected must come before the connect is sent, because messages that were held for the
// player can arrive before its reply. Call undo if the connect fails.
func (s *session) addConnected(stay Stay) (mission string, undo func()) {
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
		if s.connected[stay.Identity].connection != stay.Connection {
			return
		}
		if known {
			s.connected[stay.Identity] = previous
		} else {
			delete(s.connected, stay.Identity)
		}
	}
}

// removeConnected forgets a connected stay, but not a later one of the same player.
func (s *session) removeConnected(stay Stay) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.connected[stay.Identity].connection == stay.Connection {
		delete(s.connected, stay.Identity)
	}
}

// find returns the stay of a player who is here, whether joined or connected.
func (s *session) find(identity string) (_ Stay, here bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.joined[identity]; p != nil {
		return p.Stay(), true
	}
	stay, here := s.connected[identity]
	return Stay{identity, stay.connection}, here
}

// localPlayer returns the local stay that judges the calls of identity, or nil.
func (s *session) localPlayer(identity string) *Player {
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

func (s *session) disconnectsOf(identity string) []*localDisconnect {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.disconnects[identity])
}
