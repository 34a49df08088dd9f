package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/cluster/internal/raftguard"
	"github.com/shardwarden/shardwarden/cluster/internal/wait"
)

// To catch up, a node asks the leader for its read index, and waits until its own FSM
// has reached it. One goroutine does that in rounds, for all callers.

const (
	catchUpTimeout = 250 * time.Millisecond
	// catchUpSpacing is the least time between the starts of two rounds.
	catchUpSpacing = 20 * time.Millisecond
)

// CatchUp waits until [Node.State] holds every write acknowledged before the
// call, and reports whether it does. It waits at most 250 ms, and not at all
// while the leader is known to be out of reach.
func (n *Node) CatchUp(ctx context.Context) (current bool) {
	if !n.caughtUp.Load() {
		return false
	}
	leadership := n.raft.Load().Leadership()
	round := n.catchUps.join(leadership)
	if round == nil {
		return false
	}
	select {
	case <-round.done:
		return round.ok
	case <-time.After(catchUpTimeout):
		n.catchUps.timedOut(round, leadership)
	case <-ctx.Done():
	}
	return false
}

// CaughtUp reports whether the node has caught up at least once since it was opened.
// Until then, [Node.State] may lack writes that it had applied before a restart.
func (n *Node) CaughtUp() bool { return n.caughtUp.Load() }

// InTouch reports whether the node has caught up once, and still hears from a leader.
// It asks no other node.
func (n *Node) InTouch() bool { return n.caughtUp.Load() && n.Leader() != "" }

// Behind reports whether the node has reason to think that it lacks acknowledged writes:
// it has heard of an entry that it has not applied, or it is still waiting for its disk to
// take a write. A node that merely cannot reach a leader is not behind. It asks no other node.
func (n *Node) Behind() bool {
	r := n.raft.Load()
	if r == nil || n.State().Index < n.catchUps.knownIndex() {
		return true
	}
	return r.Writing() && len(r.Servers()) > 1
}

// catchUps lets callers share the next round. They cannot share one that is under way:
// it may have asked the leader before a write that the caller already knows of.
type catchUps struct {
	mu     sync.Mutex
	next   *catchUpRound
	wanted wait.Signal
	// failedUnder is the leadership in which a round last failed, or nil after a success.
	// While it is set, callers do not wait, unless there is a new leader to ask.
	failedUnder *raftguard.Leadership
	// committed is the highest index that this node knows to be committed.
	committed uint64
}

func (c *catchUps) learnOf(committed uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.committed = max(c.committed, committed)
}

func (c *catchUps) knownIndex() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.committed
}

type catchUpRound struct {
	done chan struct{}
	ok   bool
}

// join returns the round to wait for, or nil if waiting is pointless.
func (c *catchUps) join(current raftguard.Leadership) *catchUpRound {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failedUnder != nil && (current.Leader == "" || current == *c.failedUnder) {
		return nil
	}
	if c.next == nil {
		c.next = &catchUpRound{done: make(chan struct{})}
		c.wanted.Broadcast()
	}
	return c.next
}

// timedOut counts a round that is too slow as failed.
func (c *catchUps) timedOut(round *catchUpRound, under raftguard.Leadership) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !round.ok {
		c.failedUnder = &under
		c.wanted.Broadcast() // runCatchUps may have gone idle meanwhile
	}
}

// take returns the round to run, or nil. After a failure there is always one, because
// no caller asks for a round until one has succeeded.
func (c *catchUps) take() *catchUpRound {
	c.mu.Lock()
	defer c.mu.Unlock()
	round := c.next
	c.next = nil
	if round == nil && c.failedUnder != nil {
		round = &catchUpRound{done: make(chan struct{})}
	}
	return round
}

func (c *catchUps) finish(round *catchUpRound, ok bool, under raftguard.Leadership) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failedUnder = nil
	if !ok {
		c.failedUnder = &under
	}
	round.ok = ok
	close(round.done)
}

func (n *Node) runCatchUps() {
	for n.ctx.Err() == nil {
		wanted := n.catchUps.wanted.Next()
		round := n.catchUps.take()
		if round == nil {
			select {
			case <-wanted:
			case <-n.ctx.Done():
			}
			continue
		}
		started := time.Now()
		leadership := n.raft.Load().Leadership()
		err := n.catchUpOnce(n.ctx)
		n.catchUps.finish(round, err == nil, leadership)
		wait.Sleep(n.ctx, catchUpSpacing-time.Since(started))
	}
}

func (n *Node) catchUpOnce(ctx context.Context) error {
	index, err := opReadIndex.onLeader(ctx, n, n.readIndex, none{}, idempotent)
	if err != nil {
		return err
	}
	n.catchUps.learnOf(index)
	return n.awaitIndex(ctx, index)
}

// awaitIndex waits until the FSM has applied the entry at index.
func (n *Node) awaitIndex(ctx context.Context, index uint64) error {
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

// readIndex returns an index that covers every write acknowledged before the call. It
// runs on the leader.
func (n *Node) readIndex(ctx context.Context, _ none) (uint64, error) {
	r := n.raft.Load()
	if r == nil {
		return 0, errNotLeader
	}
	index, err := r.ReadIndex(ctx, n.termOf)
	return index, fromRaft(err)
}

func (n *Node) termOf(ctx context.Context, id string) (uint64, error) {
	if id == n.self.ID {
		return n.currentTerm(ctx, none{})
	}
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	return opTerm.call(ctx, &n.peers, n.peerByID(id), none{})
}

func (n *Node) currentTerm(context.Context, none) (uint64, error) {
	r := n.raft.Load()
	if r == nil {
		return 0, errorf(undelivered, "node %s is starting", n.self.ID)
	}
	return r.CurrentTerm(), nil
}
