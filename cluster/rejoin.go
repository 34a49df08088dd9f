package cluster

import (
	"context"
	"slices"

	"github.com/shardwarden/shardwarden/cluster/internal/wait"
	"github.com/shardwarden/shardwarden/fsm"
)

// rejoin checks a member that restarts. It does so before the node takes part in Raft,
// and before it writes its cluster's id to a store that may be the wrong one.
func (n *Node) rejoin(ctx context.Context) error {
	owner, err := n.config.Store.Owner(ctx)
	if err != nil {
		return err
	}
	ours := owner == n.ClusterID()
	mayClaim := owner == "" || n.config.NewCluster || slices.Contains(n.folder.Identity.FormerClusterIDs, owner)
	if !ours && !mayClaim {
		return errorf(Refused, "this Redis belongs to cluster %s, but data folder %s to cluster %s; check --redis and --redis-prefix, "+
			"or empty the folder and --join, or take the Redis over with --new-cluster", owner, n.config.DataDir, n.ClusterID())
	}
	n.ownsStore.Store(ours)
	if _, err := n.requestValidation(ctx); codeOf(err) == Refused {
		return err
	}
	return n.claimStore(ctx, owner, n.ClusterID())
}

// announce has the leader record this node's addresses and version.
func (n *Node) announce(ctx context.Context) error {
	if n.Leader() != "" {
		self, err := n.asCandidate(ctx)
		if err != nil {
			return err
		}
		_, err = opAddMember.onLeader(ctx, n, n.addMember, self, idempotent)
		return n.confirmRefusal(ctx, self, err)
	}
	// Either there is no leader, or it does not know where this node is.
	approving, err := n.requestValidation(ctx)
	if err != nil {
		return err
	}
	for _, member := range approving {
		if n.reportAt(ctx, member).Leader != "" {
			return n.joinThrough(ctx, member)
		}
	}
	return errNotLeader
}

// requestValidation asks every contact to validate this node, which also tells them
// its address. It returns those that approve, or an error if any refuses.
func (n *Node) requestValidation(ctx context.Context) (approving []peer, err error) {
	self, err := n.asCandidate(ctx)
	if err != nil {
		return nil, err
	}
	contacts := n.contacts(ctx)
	asking, cancel := context.WithTimeout(ctx, 3*peerTimeout)
	defer cancel()
	answers := wait.All(contacts, func(contact peer) error {
		_, err := opValidate.call(asking, &n.peers, contact, self)
		return err
	})
	for i, err := range answers {
		if err == nil {
			approving = append(approving, contacts[i])
		} else if codeOf(err) == Refused {
			return nil, n.confirmRefusal(ctx, self, err)
		}
	}
	return approving, nil
}

// contacts returns the other members and the seeds. If the members have moved, only the
// seeds still lead to them.
func (n *Node) contacts(ctx context.Context) (contacts []peer) {
	for _, member := range n.otherMembers() {
		contacts = append(contacts, n.peerOf(member))
	}
	// If this folder is a copy, the node that runs on the original may be the only one
	// that can refuse it.
	if former, ok := n.folder.Members[n.self.ID]; ok && former.RaftAddress != n.self.RaftAddress {
		contacts = append(contacts, n.peerOf(former))
	}
	if n.config.Seeds == nil {
		return contacts
	}
	addresses, _ := n.config.Seeds(ctx) // a member can start without its seeds
	for _, address := range addresses {
		if address != n.self.RaftAddress {
			contacts = append(contacts, peer{address, anyNode})
		}
	}
	return contacts
}

// otherMembers may include nodes that have left.
func (n *Node) otherMembers() []fsm.Member {
	return slices.DeleteFunc(n.addresses.all(), func(m fsm.Member) bool { return m.ID == n.self.ID })
}
