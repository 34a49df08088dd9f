package client

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
)

// outageAfter is how long the cluster may be silent before the shard goes on without
// it: a stay starts deciding with what it has, and verdicts say degraded.
const outageAfter = 3 * time.Second

// closedChannel takes the place of a player's own once that has closed, to free it.
var closedChannel = func() chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}()

// Join says that a player is on this shard now, and begins a local stay: the shard
// decides their intervals until [Player.Transfer] or [Player.Leave], or until they
// connect elsewhere. It returns at once, and connects in the background.
//
// If the player is joined already, that stay ends and the new one takes over its
// intervals. If options name that stay's connection, Join returns it instead.
//
// With a malformed identity or options, no stay begins. [Player.Arrival] then says why,
// and every call is [registry.InvalidCall].
func (c *Client) Join(identity string, options ConnectOptions) *Player {
	p := &Player{client: c, identity: identity, connection: cmp.Or(options.Connection, c.newID()), ready: closedChannel}
	p.identityHash = hashIdentity(identity)
	p.joinedAt = time.Since(c.started)
	s := &c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hasJoined.Swap(true) {
		c.localRefusals.init()
		c.heartbeat.switchToSync()
	}
	old := s.joined[identity]
	if old != nil && old.Stay() == p.stay() {
		return old
	}
	if !c.mayJoin(p, &options) {
		return p
	}

	options.Claim = slices.Clone(options.Claim)
	options.Aliases = slices.Clone(options.Aliases)
	j := &joining{player: p, requestID: c.newID(), options: options}
	p.joining = j
	p.ready = make(chan struct{})
	if old != nil {
		c.takeOver(p, old)
	}
	delete(s.connected, identity)
	delete(s.recalled, identity)
	s.joined[identity] = p

	p.mu.Lock()
	defer p.mu.Unlock()
	j.giveUp = time.AfterFunc(outageAfter, p.admitUnanswered)
	c.batcher.add(j)
	return p
}

// mayJoin leaves p with the reason if not. It needs the session's lock.
func (c *Client) mayJoin(p *Player, options *ConnectOptions) bool {
	p.err = options.check(p.stay())
	switch {
	case p.identity == "":
		p.err = api.Errorf(api.CodeInvalidArgument, "identity is required")
		p.phase = rejected
	case p.err != nil:
		p.phase = rejected
	case c.session.closed:
		p.err = errClosed()
		p.phase = ended
	case len(c.session.joined) >= maxStays:
		p.err = api.Errorf(api.CodeLimitExceeded, "%d players have joined this shard, which is the limit", maxStays)
		p.phase = ended
	}
	return p.err == nil
}

// takeOver ends a player's earlier stay on this shard, and gives its table to p, which
// no other goroutine knows yet. It needs the session's lock.
func (c *Client) takeOver(p, old *Player) {
	d, confirmed := c.stopDeciding(old, true)
	p.table = d.table.Clone()
	p.replaced = d.stay.Connection
	p.lastLift = d.lastLift
	if confirmed {
		// Sent first, it would turn the reconnect into a move.
		p.joining.replaces = d
		return
	}
	// The old connect may still be under way, and must not land after the new one. Its
	// disconnect goes first and prevents that. Marks are cleared as by a reconnect.
	p.joining.options.FreshClient = true
	d.send()
}

// admitUnanswered lets a stay start deciding although its connect has no answer.
func (p *Player) admitUnanswered() {
	s := &p.client.session
	s.mu.Lock()
	defer s.mu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.phase != arriving {
		return
	}
	// The player may have left this shard during the same outage, and come back.
	now := p.client.now()
	for _, d := range s.departures[p.identity] {
		if !d.transfer || p.replaced == d.stay.Connection {
			continue
		}
		for key, left := range d.table.Open(now) {
			p.table.Merge(now, key, left)
		}
	}
	// By the time that the cluster hears of this stay, the player may have a newer one.
	p.joining.resume = true
	p.setPhase(deciding)
}

// setPhase moves on from arriving or deciding. It needs the player's lock.
func (p *Player) setPhase(next phase) {
	if p.phase == arriving {
		close(p.ready)
		p.ready = closedChannel
		p.joining.giveUp.Stop()
	}
	p.phase = next
}
