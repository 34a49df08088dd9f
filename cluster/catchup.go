package cluster

import (
	"context"
	"sync"
	"time"
)

const (
	catchUpWait    = 250 * time.Millisecond
	catchUpSpacing = 20 * time.Millisecond
)

// catchUps lets callers share the next catch-up. One that is under way will not
// do: it may have asked the leader before the write that a caller knows of.
type catchUps struct {
	mu     sync.Mutex
	next   *catchUp
	wanted signal
	// failedUnder is set from a failure until the next success. Callers do not
	// wait meanwhile, unless there is a new leader to ask.
	failedUnder *leadership
}

type catchUp struct {
	done chan struct{}
	ok   bool
}

type leadership struct {
	leader string
	term   uint64
}

func (n *Node) leadership() leadership {
	return leadership{n.Leader(), n.raft.Load().CurrentTerm()}
}

// CatchUp waits until [Node.State] holds every write acknowledged before the
// call, and reports whether it does. It waits at most 250 ms, and not at all
// while the leader is known to be out of reach.
func (n *Node) CatchUp(ctx context.Context) (current bool) {
	if !n.caughtUp.Load() {
		return false
	}
	now := n.leadership()
	round := n.catchUps.join(now)
	if round == nil {
		return false
	}
	select {
	case <-round.done:
		return round.ok
	case <-time.After(catchUpWait):
		n.catchUps.giveUp(round, now)
	case <-ctx.Done():
	}
	return false
}

// CaughtUp reports whether the node has been current at any time since it opened.
// Until then, [Node.State] may lack what it had applied before a restart.
func (n *Node) CaughtUp() bool { return n.caughtUp.Load() }

// InTouch reports, without asking, whether the node has caught up once and still
// hears from a leader.
func (n *Node) InTouch() bool { return n.caughtUp.Load() && n.Leader() != "" }

func (c *catchUps) join(now leadership) *catchUp {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failedUnder != nil && (now.leader == "" || now == *c.failedUnder) {
		return nil
	}
	if c.next == nil {
		c.next = &catchUp{done: make(chan struct{})}
		c.wanted.fire()
	}
	return c.next
}

func (c *catchUps) giveUp(round *catchUp, under leadership) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !round.ok {
		c.failedUnder = &under
		c.wanted.fire() // the runner may have gone idle since
	}
}

// take returns the catch-up to run now, if any. After a failure there is always
// one, since only a success ends that state.
func (c *catchUps) take() *catchUp {
	c.mu.Lock()
	defer c.mu.Unlock()
	round := c.next
	if c.next = nil; round == nil && c.failedUnder != nil {
		round = &catchUp{done: make(chan struct{})}
	}
	return round
}

func (c *catchUps) finish(round *catchUp, ok bool, under leadership) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if round.ok, c.failedUnder = ok, &under; ok {
		c.failedUnder = nil
	}
	close(round.done)
}

func (n *Node) runCatchUps() {
	for n.life.Err() == nil {
		wanted := n.catchUps.wanted.wait()
		round := n.catchUps.take()
		if round == nil {
			select {
			case <-wanted:
			case <-n.life.Done():
			}
			continue
		}
		started, under := time.Now(), n.leadership()
		n.catchUps.finish(round, n.catchUpOnce(n.life) == nil, under)
		pause(n.life, catchUpSpacing-time.Since(started))
	}
}

func (n *Node) catchUpOnce(ctx context.Context) error {
	index, err := opIndex.onLeader(ctx, n, n.readIndex, none{}, repeatable)
	if err != nil {
		return err
	}
	timeout := time.After(writeTimeout)
	for state := n.State(); state.Index < index; state = n.State() {
		select {
		case <-state.Superseded():
		case <-timeout:
			return errorf(Unavailable, "at entry %d of %d", state.Index, index)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
