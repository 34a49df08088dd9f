package main

import (
	"math"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/registry"
)

// A shooter is a player in one of the games of the fire benchmark.
type shooter struct {
	call registry.Call
	stay *client.Player
	// previous is the stay before the last hop. A cheat fires there too.
	previous *client.Player
	// ticksHere counts from the arrival.
	ticksHere    int
	lastAccepted time.Duration
	score
}

// A score counts for one shooter, or for several.
type score struct {
	shots, accepted, degraded int
	hops, missed              int
	// mostAccepted is that of the best shooter.
	mostAccepted int
	// closest is the least time between two accepted calls of a shooter.
	closest time.Duration
}

func (s *shooter) fire(now func() time.Duration) {
	if s.previous != nil {
		s.fireOn(s.previous, now)
	}
	s.fireOn(s.stay, now)
}

// fireOn reads the clock on both sides of a check, so that a pause of this process
// cannot make two calls seem closer than they were.
func (s *shooter) fireOn(stay *client.Player, now func() time.Duration) {
	before := now()
	verdict, _ := stay.TryCheck(&s.call)
	s.shots++
	if !verdict.Accepted {
		return
	}
	gap := now() - s.lastAccepted
	if s.accepted == 0 {
		s.closest = math.MaxInt64
	} else {
		s.closest = min(s.closest, gap)
	}
	s.lastAccepted = before
	s.accepted++
	if verdict.Degraded {
		s.degraded++
	}
}

// hop moves to the other shard, once the shooter has played for so many ticks on this one.
func (s *shooter) hop(shards [2]*client.Client, leaveFirst bool, afterTicks int) {
	select {
	case <-s.stay.Ready():
		s.ticksHere++
	default:
	}
	if s.ticksHere < afterTicks {
		return
	}
	arrival, err := s.stay.Arrival()
	if err != nil || arrival.Handover == client.HandoverMissed {
		s.missed++
	}
	if leaveFirst {
		s.stay.Transfer()
	}
	s.hops++
	s.ticksHere = 0
	s.previous = s.stay
	s.stay = shards[s.hops%2].Join(s.call.Sender.Identity, client.ConnectOptions{})
}

func total(shooters []*shooter) score {
	sum := score{closest: math.MaxInt64}
	for _, s := range shooters {
		sum.shots += s.shots
		sum.accepted += s.accepted
		sum.degraded += s.degraded
		sum.hops += s.hops
		sum.missed += s.missed
		sum.mostAccepted = max(sum.mostAccepted, s.accepted)
		if s.accepted > 1 {
			sum.closest = min(sum.closest, s.closest)
		}
	}
	return sum
}
