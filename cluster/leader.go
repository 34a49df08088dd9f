package cluster

import (
	"context"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/cluster/internal/wait"
	"github.com/shardwarden/shardwarden/fsm"
)

// leading reports whether this node is the leader, its FSM is current, and it can write.
func (n *Node) leading() bool {
	r := n.raft.Load()
	return r != nil && r.Leading()
}

// publishLeaderChanges logs each change of leader, and wakes whoever waits for one.
func (n *Node) publishLeaderChanges() {
	changes := make(chan raft.Observation, 1)
	n.raft.Load().RegisterObserver(raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	var logged string
	for {
		leader := n.Leader()
		if leader != logged && leader == "" {
			n.log.Warn("no leader: checks go on, registrations wait")
		} else if leader != logged {
			n.log.Info("leader", "id", leader)
		}
		logged = leader
		n.leaderChanged.Broadcast()
		select {
		case <-changes:
		case <-n.ctx.Done():
			return
		}
	}
}

// leadWhenElected runs lead for each term in which this node is the leader.
func (n *Node) leadWhenElected() {
	elections := n.raft.Load().LeaderCh()
	elected := false
	for n.ctx.Err() == nil {
		ctx, cancel := context.WithCancel(n.ctx)
		var term sync.WaitGroup
		if elected {
			term.Go(func() { n.lead(ctx) })
		}
		select {
		case elected = <-elections:
		case <-n.ctx.Done():
		}
		cancel()
		term.Wait()
	}
}

// lead does the leader's background work until ctx ends.
func (n *Node) lead(ctx context.Context) {
	for {
		if err := n.raft.Load().Barrier(ctx); err == nil {
			break
		}
		if !wait.Sleep(ctx, retryDelay) {
			return
		}
	}
	n.leaderChanged.Broadcast()
	if err := n.withMembersLock(ctx, func() error { return n.dropOrphanRecords(ctx) }); err != nil {
		n.log.Debug("could not drop the records of former members; the next leader will", "because", err)
	}
	n.runAutopilot(ctx)
}

// dropOrphanRecords deletes the records of members that Raft does not have. That
// completes an interrupted removal, or undoes an interrupted join.
func (n *Node) dropOrphanRecords(ctx context.Context) error {
	for _, member := range n.State().Members {
		if _, inRaft := n.raft.Load().Server(member.ID); inRaft {
			continue
		}
		if err := n.commit(ctx, fsm.Command{RemoveMember: member.ID}); err != nil {
			return err
		}
	}
	return nil
}
