package cluster

import (
	"context"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/fsm"
)

// leading reports whether this node is the leader and its FSM is current.
func (n *Node) leading() bool {
	r := n.raft.Load()
	return r != nil && r.State() == raft.Leader && n.leadingTerm.Load() == r.CurrentTerm() && !n.disk.stalled()
}

func (n *Node) leadWhenElected() {
	elections := n.raft.Load().LeaderCh()
	for elected := false; n.life.Err() == nil; {
		ctx, depose := context.WithCancel(n.life)
		var term sync.WaitGroup
		if elected {
			term.Go(func() { n.lead(ctx) })
		}
		select {
		case elected = <-elections:
		case <-n.life.Done():
		}
		depose()
		term.Wait()
	}
}

func (n *Node) lead(ctx context.Context) {
	for {
		// A new leader's FSM is behind until a barrier has passed through it.
		term := n.raft.Load().CurrentTerm()
		if _, err := await(ctx, n, func(r *raft.Raft) raft.Future { return r.Barrier(writeTimeout) }); err == nil {
			n.leadingTerm.Store(term)
			n.leaderChanged.fire()
			break
		}
		if !pause(ctx, retryPause) {
			return
		}
	}
	if err := n.changeMembers(ctx, func() error { return n.dropStrayRecords(ctx) }); err != nil {
		n.log.Debug("left the tidying of members to the next leader", "because", err)
	}
	n.runAutopilot(ctx)
}

// dropStrayRecords completes a removal, or undoes a join, that was cut short.
func (n *Node) dropStrayRecords(ctx context.Context) error {
	for _, member := range n.State().Members {
		if _, inRaft := n.server(member.ID); !inRaft {
			if err := n.commit(ctx, fsm.Command{RemoveMember: member.ID}); err != nil {
				return err
			}
		}
	}
	return nil
}
