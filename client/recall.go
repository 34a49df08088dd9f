package client

import (
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/intervals"
)

// keepRecalled is how long Check refuses the calls of a recalled player whom the game
// has not removed. The store judges them after that.
const keepRecalled = time.Minute

// heardRecall acts on a recall from the sync loop, which repeats it until the stay's
// disconnect has arrived.
func (c *Client) heardRecall(recall *api.Recall) {
	stay := Stay{recall.GetIdentity(), recall.GetConnection()}
	s := &c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.joined[stay.Identity]; p != nil && p.Stay() == stay {
		if recall.GetFinished() {
			c.startOver(p)
		} else {
			c.recall(p)
		}
		return
	}
	for _, d := range s.departures[stay.Identity] {
		if d.stay == stay {
			d.send() // if it was held for a reconnect
			return
		}
	}
	c.newDeparture(stay, true).send()
}

// movedAway acts on a NoticeMoved, which can come before the recall.
func (c *Client) movedAway(stay Stay) {
	s := &c.session
	s.end(stay)
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.joined[stay.Identity]; p != nil && p.Stay() == stay {
		c.recall(p)
	}
}

// recall ends the stay of a joined player who is elsewhere, and tells the game. It needs
// the session's lock.
func (c *Client) recall(p *Player) {
	s := &c.session
	d := c.depart(p, true)
	c.notify(Notice{Kind: NoticeRecalled, Stay: d.stay, Player: p})
	if len(s.recalled) >= maxStays {
		return
	}
	s.recalled[p.identity] = p
	time.AfterFunc(keepRecalled, func() { c.endStay(p, true) })
}

// startOver gives a player whose mission was finished from elsewhere a new connection
// and an empty table. It needs the session's lock.
func (c *Client) startOver(p *Player) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.newDeparture(p.stay(), true).send()
	next := &joining{player: p, requestID: c.newID(), resume: true}
	if unanswered := p.joining; unanswered != nil {
		next.options = unanswered.options
		next.giveUp = unanswered.giveUp
		next.replaces = unanswered.replaces
	}
	p.connection = c.newID()
	p.table = intervals.Table{}
	p.lastLift = 0
	p.replaced = ""
	p.forgetRefusals()
	p.confirmed = false
	p.joining = next
	c.batcher.add(next)
}

// heardLift applies a lift to the stay that it names, or to the one that has its table.
// A stay that has ended needs none: the store applies it to what that stay hands over.
func (c *Client) heardLift(lift *api.Lift) {
	p := c.session.decider(lift.GetIdentity())
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	isOurs := lift.GetConnection() == p.connection || lift.GetConnection() == p.replaced
	if !isOurs || lift.GetNumber() <= p.lastLift {
		return
	}
	p.lastLift = lift.GetNumber()
	p.table.Lift(lift.GetRpcId(), lift.GetTargetId())
	p.forgetRefusals()
}
