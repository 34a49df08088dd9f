package connstate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/ratestore"
)

// Presence says how a shard has an identity.
type Presence string

// The presences.
const (
	// Offline has at most intervals that survived.
	Offline Presence = "offline"
	// Held has been changed by a shard, but never connected.
	Held         Presence = "held"
	Connected    Presence = "connected"
	Transferring Presence = "in_transit"
)

// presences is indexed by phase.
var presences = [...]Presence{Offline, Held, Connected, Transferring}

// Player is all the state of an identity.
type Player struct {
	Presence                    Presence
	Holder, Connection, Mission string
	// HeldFor is the time since Holder got the identity.
	HeldFor time.Duration
	// Marks are sorted, and Intervals have the last to close first.
	Marks     []string
	Intervals []ratestore.OpenInterval
	// Local says that Holder decides the intervals itself, so the store knows only the long ones.
	Local bool
}

// Inspect reads an identity, which does not count as a touch.
func (s *Store) Inspect(ctx context.Context, identity string) (Player, error) {
	player, err := s.backend.inspect(ctx, identity)
	if player.Presence == Offline {
		player.HeldFor = 0
	}
	slices.Sort(player.Marks)
	slices.SortFunc(player.Intervals, func(a, b ratestore.OpenInterval) int {
		return cmp.Or(cmp.Compare(b.Left, a.Left), cmp.Compare(a.RPCID, b.RPCID),
			cmp.Compare(a.Target, b.Target), cmp.Compare(a.Method, b.Method), cmp.Compare(a.Shard, b.Shard))
	})
	return player, err
}

// Lift is an operator's request to take intervals or marks from an identity.
type Lift struct {
	Identity string
	// RPCID, unless it is 0, names intervals. Target, if set, narrows them.
	RPCID  int32
	Target string
	// Module, if set, names a mark.
	Module                 string
	AllIntervals, AllMarks bool
	// RequestID, if set, makes a repeat return the first answer.
	RequestID string
}

// Lifted counts the open intervals and the marks that a [Lift] took.
type Lifted struct {
	Intervals, Marks int
	// Holder is the shard of a local stay. A notice tells it to lift the intervals too.
	Holder string
}

// namesIntervals is false of a request about marks alone.
func (l Lift) namesIntervals() bool {
	return l.AllIntervals || l.RPCID != 0
}

// intervals returns the request as a notice, without its stay and number.
func (l Lift) intervals() Notice {
	if l.AllIntervals {
		return Notice{}
	}
	return Notice{RPCID: l.RPCID, Target: l.Target}
}

// lifts reports whether the notice of a lift names a key.
func (n Notice) lifts(key ratestore.Key) bool {
	return n.RPCID == 0 || (key.RPCID == n.RPCID && (n.Target == "" || key.Target == n.Target))
}

// Lift changes nothing else about the identity, whoever holds it.
func (s *Store) Lift(ctx context.Context, request Lift) (Lifted, error) {
	lifted, notices, err := s.backend.lift(ctx, receiptName(fmt.Sprintf("lift %#v", request), Stay{}, request.RequestID), request)
	if err != nil {
		return Lifted{}, err
	}
	// The earlier lifts go along, so that the shard never gets one without those before it.
	_, err = s.notify(ctx, lifted.Holder, notices...)
	return lifted, err
}

func (m *memory) inspect(_ context.Context, name string) (Player, error) {
	m.lock()
	defer m.mu.Unlock()
	p := m.identities[ratestore.Subject("", name)]
	if p == nil {
		return Player{Presence: Offline}, nil
	}
	m.settle(p)
	player := Player{
		Presence: presences[p.phase], Holder: p.holder, Connection: p.connection, Mission: p.mission, HeldFor: m.now - p.since,
		Marks: slices.Collect(maps.Keys(p.marks)), Intervals: p.intervals.List(m.now), Local: p.decidesLocally(),
	}
	if p.late {
		player.Presence, player.Holder = Offline, ""
	}
	return player, nil
}

func (m *memory) lift(_ context.Context, receipt string, request Lift) (Lifted, []Notice, error) {
	type result struct {
		Lifted
		notices []Notice
	}
	done, err := onIdentity(m, receipt, Stay{Identity: request.Identity}, func(p *identity) (done result, _ error) {
		marks := len(p.marks)
		maps.DeleteFunc(p.marks, func(module, _ string) bool { return request.AllMarks || module == request.Module })
		done.Marks = marks - len(p.marks)
		if request.namesIntervals() {
			done.Intervals = p.intervals.Lift(m.now, request.intervals().lifts)
			stays := m.loadStays(p)
			stays.rememberLift(m.now, request)
			m.saveStays(stays)
			if p.decidesLocally() {
				done.Holder, done.notices = p.holder, slices.Clone(stays.current().lifts)
			}
		}
		if p.phase == vacant {
			m.save(p)
		}
		return done, nil
	})
	return done.Lifted, done.notices, err
}
