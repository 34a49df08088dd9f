package cluster

import (
	"context"
	"strconv"

	"github.com/shardwarden/shardwarden/fsm"
)

// RequireFormat returns nil once every present and future member can read format. Call it
// before writing anything that an older node would misread, such as a new kind of record
// in Redis. It takes no lock when the cluster has reached that format.
//
// The first call raises the cluster's format for good, which takes a leader. While a
// member is too old, the error is an [*Error] with the code [Refused] that names it.
func (n *Node) RequireFormat(ctx context.Context, format int) error {
	if n.State().Format >= format {
		return nil
	}
	// The leader checks this too. Checking here saves a call to it for every refused request.
	if err := n.checkMembersRead(format); err != nil {
		return err
	}
	attempt := n.formatRaises.DoChan(strconv.Itoa(format), func() (any, error) {
		// It serves many callers, so it is not bound to the context of any of them.
		return nil, n.raiseFormat(n.ctx, format)
	})
	select {
	case result := <-attempt:
		return result.Err
	case <-ctx.Done():
		return errorf(Unavailable, "the cluster has not moved to format %d yet, which takes a leader: %v", format, ctx.Err())
	}
}

// raiseFormat does nothing if the cluster has reached format.
func (n *Node) raiseFormat(ctx context.Context, format int) error {
	if n.State().Format >= format {
		return nil
	}
	_, err := n.Propose(ctx, fsm.Command{Stamp: n.Stamp(), RaiseFormat: format})
	if err != nil {
		return err
	}
	n.log.Info("the cluster has a new format, and older nodes can no longer join", "format", format)
	// Until this node's copy shows the format, the next caller would propose it again.
	n.CatchUp(ctx)
	return nil
}

// checkMembersRead returns an error that names a member which cannot read format.
func (n *Node) checkMembersRead(format int) error {
	for _, member := range n.State().Members {
		if member.Format < format {
			return errorf(Refused, "this needs format %d, and node %s (version %s) reads only up to %d; upgrade every node first",
				format, member.ID, member.Version, member.Format)
		}
	}
	return nil
}
