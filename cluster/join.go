package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/shardwarden/shardwarden/fsm"
)

// A candidate is a node that asks to be a member, or to stay one.
type candidate struct {
	Member fsm.Member `json:"member"`
	// ClusterID is empty for a node with an empty data folder.
	ClusterID string `json:"cluster_id"`
	// Probe was left in the candidate's store.
	Probe string `json:"probe"`
}

func (n *Node) candidacy(ctx context.Context) (candidate, error) {
	probe, err := n.config.Store.LeaveProbe(ctx)
	return candidate{n.self, n.ClusterID(), probe}, err
}

// enter finds or founds a cluster for a node with an empty data folder.
func (n *Node) enter(ctx context.Context) error {
	if n.config.Seeds == nil {
		return n.found(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, n.config.JoinTimeout)
	defer cancel()
	return n.persist(ctx, "looking for the cluster", n.tryToJoin)
}

func (n *Node) found(ctx context.Context) error {
	var old string
	if n.config.NewCluster {
		var err error
		if old, err = n.config.Store.Owner(ctx); err != nil {
			return err
		}
	}
	clusterID := randomID()
	if err := n.claimStore(ctx, old, clusterID); err != nil {
		return err
	}
	n.log.Info("founded a new cluster", "cluster", clusterID)
	return n.settleIn(clusterID, true)
}

func (n *Node) tryToJoin(ctx context.Context) error {
	addresses, failure := n.config.Seeds(ctx)
	newcomers := map[string]string{n.self.ID: n.self.Instance}
	var clusterExists bool
	for i, seed := range each(addresses, func(address string) report { return n.greetAt(ctx, peer{address, anyone}) }) {
		switch {
		case seed.ID == "":
			failure = errorf(Unavailable, "the node at %s does not answer", addresses[i])
		case seed.ClusterID != "":
			clusterExists = true
			if failure = n.joinThrough(ctx, peer{addresses[i], addressee(seed.ClusterID, seed.ID)}); failure == nil || codeOf(failure) == Refused {
				return failure
			}
		case cmp.Or(newcomers[seed.ID], seed.Instance) != seed.Instance:
			return errorf(Refused, "two new nodes have the id %s; give each its own --id", seed.ID)
		default:
			newcomers[seed.ID] = seed.Instance
		}
	}
	expected := n.config.BootstrapExpect
	switch {
	case clusterExists:
		return failure
	case expected == 0:
		return cmp.Or(failure, errors.New("no node at --join is in a cluster yet"))
	case len(newcomers) < expected && codeOf(failure) == Refused:
		// The odd one out may be either node, so neither gives up.
		return errorf(Unavailable, "%v", failure)
	case len(newcomers) < expected:
		return errorf(Unavailable, "%d of the %d nodes of --bootstrap-expect are up", len(newcomers), expected)
	case slices.Min(slices.Collect(maps.Keys(newcomers))) != n.self.ID:
		return errors.New("another node is to found the cluster")
	}
	// Nodes may see different sets of others. The store lets only one of them
	// win, so here a loss means to look again.
	if err := n.found(ctx); err != nil {
		return errorf(Unavailable, "%v", err)
	}
	return nil
}

func (n *Node) joinThrough(ctx context.Context, sponsor peer) error {
	self, err := n.candidacy(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*writeTimeout)
	defer cancel()
	clusterID, err := opJoin.ask(ctx, &n.peers, sponsor, self)
	if err != nil || n.ClusterID() != "" {
		return err
	}
	n.log.Info("joined", "cluster", clusterID)
	return n.settleIn(clusterID, false)
}

// others returns every other node that is or was a member.
func (n *Node) others() []fsm.Member {
	return slices.DeleteFunc(n.book.all(), func(m fsm.Member) bool { return m.ID == n.self.ID })
}

// contacts adds the seeds to the members: after a move, only they may be right.
func (n *Node) contacts(ctx context.Context) (contacts []peer) {
	for _, member := range n.others() {
		contacts = append(contacts, n.peerOf(member))
	}
	// If this folder is a copy, its original may be all there is to object.
	if former, ok := n.folder.members[n.self.ID]; ok && former.RaftAddress != n.self.RaftAddress {
		contacts = append(contacts, n.peerOf(former))
	}
	if n.config.Seeds == nil {
		return contacts
	}
	addresses, _ := n.config.Seeds(ctx) // a member can do without
	for _, address := range addresses {
		if address != n.self.RaftAddress {
			contacts = append(contacts, peer{address, anyone})
		}
	}
	return contacts
}

// vetters tells every contact where this member is. It returns those that found
// nothing against it, or else an objection.
func (n *Node) vetters(ctx context.Context) (approving []peer, err error) {
	self, err := n.candidacy(ctx)
	if err != nil {
		return nil, err
	}
	contacts := n.contacts(ctx)
	ctx, cancel := context.WithTimeout(ctx, 3*peerTimeout)
	defer cancel()
	for i, err := range each(contacts, func(contact peer) error {
		_, err := opVet.ask(ctx, &n.peers, contact, self)
		return err
	}) {
		if err == nil {
			approving = append(approving, contacts[i])
		} else if codeOf(err) == Refused {
			return nil, err
		}
	}
	return approving, nil
}

// announce has the leader record this node's addresses and version.
func (n *Node) announce(ctx context.Context) error {
	if n.Leader() == "" {
		// Either there is none, or it does not know where this node is.
		sponsors, err := n.vetters(ctx)
		if err != nil {
			return err
		}
		for _, sponsor := range sponsors {
			if n.greetAt(ctx, sponsor).Leader != "" {
				return n.joinThrough(ctx, sponsor)
			}
		}
		return errNotLeader
	}
	self, err := n.candidacy(ctx)
	if err == nil {
		_, err = opAdmit.onLeader(ctx, n, n.admit, self, repeatable)
	}
	return err
}
