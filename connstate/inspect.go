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

// Presence says whether an identity is on a shard.
type Presence string

// The presences.
const (
	// Offline has no holder, and at most intervals that survived a disconnect.
	Offline Presence = "offline"
	// Held has been changed by a shard, but never connected.
	Held Presence = "held"
	// Connected is on its holder.
	Connected Presence = "connected"
	// Transferring has left its holder for another shard.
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
	// Marks are sorted by name. Intervals start with the one that closes last.
	Marks     []string
	Intervals []ratestore.OpenInterval
	// Local says that Holder decides the intervals itself, so the store knows only the long ones.
	Local bool
}

// Inspect reads an identity. It does not extend its expiry.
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

// Lift is an operator's request to remove intervals or marks from an identity.
type Lift struct {
	Identity string
	// RPCID, unless it is 0, selects that RPC's intervals. Target, if set, selects among them.
	RPCID  int32
	Target string
	// Module, if set, selects that module's mark.
	Module                 string
	AllIntervals, AllMarks bool
	// RequestID, if set, makes a repeat return the first answer.
	RequestID string
}

// Lifted counts the open intervals and the marks that a [Lift] removed.
type Lifted struct {
	Intervals, Marks int
	// Holder is the shard of a local stay. A notice tells it to lift the intervals too.
	Holder string
}

// namesIntervals is false for a request that is only about marks.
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

// Lift removes intervals or marks from an identity, whoever holds it. It changes nothing else.
func (s *Store) Lift(ctx context.Context, request Lift) (Lifted, error) {
	// The name is stored, and depends on the fields of Lift.
	receipt := receiptName(fmt.Sprintf("lift %#v", request), Stay{}, request.RequestID)
	lifted, notices, err := s.backend.lift(ctx, receipt, request)
	if err != nil {
		return Lifted{}, err
	}
	// The earlier lifts are sent again, so that the shard never gets one without those before it.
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
	m.clearIfExpired(p)
	player := Player{
		Presence:   presences[p.phase],
		Holder:     p.holder,
		Connection: p.connection,
		Mission:    p.mission,
		HeldFor:    m.now - p.since,
		Marks:      slices.Collect(maps.Keys(p.marks)),
		Intervals:  p.intervals.List(m.now),
		Local:      p.decidesLocally(),
	}
	if p.late {
		player.Presence = Offline
		player.Holder = ""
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
				done.Holder = p.holder
				done.notices = slices.Clone(stays.current().lifts)
			}
		}
		if p.phase == vacant {
			m.save(p)
		}
		return done, nil
	})
	return done.Lifted, done.notices, err
}
