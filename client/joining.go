package client

import (
	"context"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
)

const (
	// maxWaitingConnects may each wait for a hand-over in a request of their own. Further
	// ones ask again in a batch, after pendingPause.
	maxWaitingConnects = 128
	pendingPause       = 10 * time.Millisecond
	// usualHandoverWait is the nodes' default --handover-wait.
	usualHandoverWait = time.Second
	// lastAskPause lets the disconnects that an outage held up arrive.
	lastAskPause = time.Second
)

// A joining is the connect of a local stay, or its resume. It is repeated until it is
// answered or the stay ends. The player's lock guards it.
type joining struct {
	player    *Player
	requestID string
	options   ConnectOptions
	// resume yields to a newer stay. It is also set once a first connect has been given up.
	resume bool
	// yielded says that such a first connect has heard once that it is stale.
	yielded bool
	// giveUp admits the player without an answer. A resume has none.
	giveUp *time.Timer
	// replaces is the disconnect of the player's earlier stay here, held until the answer.
	replaces *departure
	// parked says that it is in no queue, and waits for unpark.
	parked bool

	// sent and lastLift are as of the latest try.
	sent     bool
	lastLift int64
	// outdated says that the store has lost data since a try left. A resume must follow.
	outdated bool
}

// request builds the next try. It returns nil if there is none to send now.
func (j *joining) request() *api.ConnectRequest {
	p := j.player
	c := p.client
	s := &c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.joining != j {
		return nil
	}
	// If it overtook the disconnect of an earlier stay here, the store would take it for
	// a reconnect, and neither clear nor receive that stay's intervals.
	j.parked = s.finishing || slices.ContainsFunc(s.departures[p.identity], func(d *departure) bool { return d.sending })
	if j.parked {
		return nil
	}
	j.sent = true
	j.lastLift = p.lastLift
	request := &api.ConnectRequest{
		Identity: p.identity, Connection: p.connection, Mission: s.mission, RequestId: j.requestID, Local: true,
		FreshClient: j.options.FreshClient, Claim: j.options.Claim, Aliases: j.options.Aliases,
	}
	if j.resume {
		request.Resume = true
		request.AgeMs = roundUpMS(time.Since(c.started) - p.joinedAt)
		request.Intervals = c.wireIntervals(&p.table)
		request.LastLift = p.lastLift
	}
	return request
}

// unpark queues the player's connect again if it was waiting. It needs the session's lock.
func (p *Player) unpark() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.joining != nil && p.joining.parked {
		p.joining.parked = false
		p.client.batcher.add(p.joining)
	}
}

func (j *joining) addTo(b *batch) {
	request := j.request()
	if request == nil {
		return
	}
	b.request.Connects = append(b.request.Connects, request)
	b.connects = append(b.connects, j)
	b.countBytes(request)
}

func (j *joining) failed(err *api.Error) (again bool) {
	p := j.player
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.joining != j {
		return false
	}
	if !p.isAnswered() {
		p.err = err
	}
	return true
}

func (j *joining) answered(reply *api.ConnectResponse) {
	if Handover(reply.GetHandover()) == handoverPending {
		j.awaitHandover()
		return
	}
	p := j.player
	c := p.client
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	// A resume of a stay that the store has kept only repeats how its hand-over went.
	isNews := Outcome(reply.GetOutcome()) != Unchanged || !p.hasArrived()
	if !j.apply(reply) {
		return
	}
	if j.replaces != nil {
		j.replaces.send()
	}
	if Outcome(reply.GetOutcome()) == Stale {
		c.recall(p)
	} else if Handover(reply.GetHandover()) == HandoverMissed && isNews {
		c.notify(Notice{Kind: NoticeHandoverMissed, Stay: p.Stay(), Player: p})
	}
}

func (p *Player) hasArrived() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.isAnswered()
}

// apply gives the stay its answer, and reports false if it is of no use.
func (j *joining) apply(reply *api.ConnectResponse) bool {
	p := j.player
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.joining != j { // the stay has ended, or goes on under another connection
		return false
	}
	if p.lastLift != j.lastLift { // the reply may list what has been lifted since
		p.client.batcher.add(j)
		return false
	}
	if Outcome(reply.GetOutcome()) == Stale && j.resume && !p.isAnswered() && !j.yielded {
		// An older stay's connect may have reached the store late, and so seem newer.
		j.yielded = true
		j.requestID = p.client.newID()
		p.client.batcher.addAfter(lastAskPause, j)
		return false
	}
	if !p.isAnswered() {
		p.arrival = storeArrival(arrivalOf(Stay{}, reply))
		p.err = nil
	}
	if Outcome(reply.GetOutcome()) == Stale {
		return true
	}
	p.client.mergeIntervals(&p.table, reply.GetIntervals())
	// A stay that was admitted without an answer, or took over a table, has some to write.
	if p.phase == deciding || p.replaced != "" {
		p.client.writeBehind.note(p)
	}
	p.setPhase(deciding)
	p.joining = nil
	p.confirmed = true
	if j.outdated {
		p.resume()
	}
	return true
}

// awaitHandover repeats the connect alone, so that the node answers as soon as it can.
func (j *joining) awaitHandover() {
	c := j.player.client
	select {
	case c.batcher.waiting <- struct{}{}:
	default:
		c.batcher.addAfter(pendingPause, j)
		return
	}
	c.tasks.Go(func() {
		defer func() { <-c.batcher.waiting }()
		request := j.request()
		if request == nil {
			return
		}
		request.Shard = c.config.Shard
		reply, err := tryOnce(c, c.config.NodeTimeout+usualHandoverWait, func(ctx context.Context, node *link) (*api.ConnectResponse, error) {
			return node.Connect(ctx, request)
		})
		if err == nil {
			j.answered(reply)
		} else if j.failed(api.AsError(err)) {
			c.batcher.addAfter(itemPause, j)
		}
	})
}

// resume connects the stay again, with its intervals. It goes on deciding meanwhile,
// as degraded. It needs the player's lock.
func (p *Player) resume() {
	if p.joining != nil {
		p.joining.outdated = p.joining.sent
		return
	}
	p.confirmed = false
	p.joining = &joining{player: p, requestID: p.client.newID(), resume: true}
	p.client.batcher.add(p.joining)
}
