package client

import (
	"context"
	"slices"

	"github.com/shardwarden/shardwarden/registry"
)

const (
	// maxPerLane callbacks of one player and RPC may be due, and maxSubmitted in all.
	maxPerLane   = 1024
	maxSubmitted = 65536
)

// A lane keeps the callbacks of one player and RPC in order. It exists while any is
// due. The player's lock guards it.
type lane struct {
	// waiting are oldest first. The first has no verdict yet.
	waiting []*submission
	// due counts those, and the ones that have gone on to the pump.
	due int
}

// A submission is a call whose callback must wait for Pump.
type submission struct {
	player   *Player
	rpcID    int32
	callback func(Verdict)
	verdict  Verdict
	judged   bool
}

// Submit judges any call of this player, and gives the verdict to callback exactly once.
// It does not wait, and copies what it needs of call. callback may be nil.
//
// If the verdict is known at once, callback runs before Submit returns. Otherwise the
// store is asked, as by [Client.Check], and callback runs in a later [Client.Pump]. The
// callbacks of one player and RPC run in the order of their calls, so a known verdict
// waits behind an earlier call of its RPC, but never behind one of another.
//
// A flood stays on the shard: the store's refusal of a key is repeated for up to a
// second, and only a few more calls of a key are under way than its rule could accept.
// When 1,024 callbacks of one player and RPC are due, or tens of thousands in all, further
// ones run at once and out of turn. A call that needs the store is then [registry.Unavailable].
func (p *Player) Submit(call *registry.Call, callback func(Verdict)) {
	if callback == nil {
		callback = func(Verdict) {}
	}
	var verdict Verdict
	queued, ticket := p.submit(call, callback, &verdict)
	if queued == nil {
		callback(verdict)
	} else if ticket != nil {
		queued.askStore(call, ticket)
	}
}

// submit fills in verdict, or queues the callback. With a ticket, the store must be asked.
func (p *Player) submit(call *registry.Call, callback func(Verdict), verdict *Verdict) (*submission, *storeTicket) {
	rules := p.judge(call, verdict)
	p.mu.Lock()
	defer p.mu.Unlock()
	decided := p.decide(rules, call, verdict)
	if decided && p.lanes == nil {
		return nil, nil
	}
	l := p.lanes[call.RPCID]
	laneHasRoom := l == nil || l.due < maxPerLane
	submitted := p.client.pump.submitted.Load()
	if !decided {
		ticket, mustAsk := p.ticketFor(rules.def, call, verdict)
		if mustAsk && laneHasRoom && submitted < maxSubmitted {
			return p.queue(call.RPCID, callback), new(ticket)
		}
		if mustAsk {
			ticket.release()
			p.refuseForRoom(rules.def, call.RPCID, verdict)
		}
	}
	// Known verdicts get half of the room, so that a flood leaves some for the store's.
	if l == nil || !laneHasRoom || submitted >= maxSubmitted/2 {
		return nil, nil
	}
	s := p.queue(call.RPCID, callback)
	s.complete(verdict)
	return s, nil
}

// queue needs the player's lock.
func (p *Player) queue(rpcID int32, callback func(Verdict)) *submission {
	if p.lanes == nil {
		p.lanes = map[int32]*lane{}
	}
	l := p.lanes[rpcID]
	if l == nil {
		l = &lane{}
		p.lanes[rpcID] = l
	}
	s := &submission{player: p, rpcID: rpcID, callback: callback}
	l.waiting = append(l.waiting, s)
	l.due++
	p.client.pump.submitted.Add(1)
	return s
}

func (s *submission) askStore(call *registry.Call, ticket *storeTicket) {
	c := s.player.client
	kept := *call
	kept.Target.Kinds = slices.Clone(call.Target.Kinds)
	calls := []*registry.Call{&kept}
	q := c.beginQuery(c.requests.ctx, calls, ticket.unknown)
	c.requests.start(func(ctx context.Context) {
		var verdicts [1]Verdict
		c.finishQuery(ctx, &q, calls, verdicts[:])
		ticket.answered(&verdicts[0])
		s.player.mu.Lock()
		defer s.player.mu.Unlock()
		s.complete(&verdicts[0])
	})
}

// complete passes on to the pump all of its lane that no longer waits for an earlier
// call. It needs the player's lock.
func (s *submission) complete(verdict *Verdict) {
	s.verdict = *verdict
	s.judged = true
	l := s.player.lanes[s.rpcID]
	for len(l.waiting) > 0 && l.waiting[0].judged {
		s.player.client.pump.add(l.waiting[0].run)
		l.waiting[0] = nil
		l.waiting = l.waiting[1:]
	}
}

// run is called by Pump.
func (s *submission) run() {
	defer s.leaveLane()
	s.callback(s.verdict)
}

func (s *submission) leaveLane() {
	p := s.player
	p.client.pump.submitted.Add(-1)
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.lanes[s.rpcID]
	l.due--
	if l.due == 0 {
		delete(p.lanes, s.rpcID)
	}
	if len(p.lanes) == 0 {
		p.lanes = nil
	}
}
