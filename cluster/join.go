package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/shardwarden/shardwarden/cluster/internal/storage"
	"github.com/shardwarden/shardwarden/cluster/internal/wait"
	"github.com/shardwarden/shardwarden/fsm"
)

// This file is how a node with an empty data folder enters a cluster. rejoin.go is for
// a member that restarts, and members.go is the cluster's side of both.

// A candidate is a node that asks to become a member, or to stay one.
type candidate struct {
	Member fsm.Member `json:"member"`
	// ClusterID is empty for a node with an empty data folder.
	ClusterID string `json:"cluster_id"`
	// Probe is a token that the candidate has left in its store. A member that finds it
	// in its own store knows that they share one.
	Probe string `json:"probe"`
}

func (n *Node) asCandidate(ctx context.Context) (candidate, error) {
	probe, err := n.config.Store.LeaveProbe(ctx)
	return candidate{n.self, n.ClusterID(), probe}, err
}

// confirmRefusal turns a refusal into an error to retry, unless this node's own store still
// has the probe. A store that has just lost writes looks like another store to the members.
func (n *Node) confirmRefusal(ctx context.Context, self candidate, answer error) error {
	if codeOf(answer) != Refused {
		return answer
	}
	kept, err := n.config.Store.HasProbe(ctx, self.Probe)
	if err != nil || !kept {
		return errorf(Unavailable, "Redis failed or lost writes while the members checked node %s", n.self.ID)
	}
	return answer
}

func (n *Node) joinOrFound(ctx context.Context) error {
	if n.config.Seeds == nil {
		return n.foundCluster(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, n.config.JoinTimeout)
	defer cancel()
	return n.retry(ctx, "looking for the cluster", n.trySeeds)
}

func (n *Node) foundCluster(ctx context.Context) (err error) {
	var previousOwner string
	if n.config.NewCluster {
		previousOwner, err = n.config.Store.Owner(ctx)
		if err != nil {
			return err
		}
	}
	clusterID := randomID()
	if err := n.claimStore(ctx, previousOwner, clusterID); err != nil {
		return err
	}
	n.log.Info("founded a new cluster", "cluster", clusterID)
	return n.saveClusterID(clusterID, true)
}

// trySeeds joins through a seed that is a member. If none is, and BootstrapExpect new
// nodes are up, the one with the lowest id founds the cluster.
func (n *Node) trySeeds(ctx context.Context) error {
	addresses, failure := n.config.Seeds(ctx)
	seeds := wait.All(addresses, func(address string) report { return n.reportAt(ctx, peer{address, anyNode}) })
	newNodes := map[string]string{n.self.ID: n.self.Instance}
	var clusterExists bool
	for i, seed := range seeds {
		switch {
		case seed.ID == "":
			failure = errorf(Unavailable, "the node at %s does not answer", addresses[i])
		case seed.ClusterID != "":
			clusterExists = true
			failure = n.joinThrough(ctx, peer{addresses[i], addressee(seed.ClusterID, seed.ID)})
			if failure == nil || codeOf(failure) == Refused {
				return failure
			}
		case newNodes[seed.ID] != "" && newNodes[seed.ID] != seed.Instance:
			return errorf(Refused, "two new nodes have the id %s; give each its own --id", seed.ID)
		default:
			newNodes[seed.ID] = seed.Instance
		}
	}
	expected := n.config.BootstrapExpect
	switch {
	case clusterExists:
		return failure
	case expected == 0:
		return cmp.Or(failure, errors.New("no node at --join is in a cluster yet"))
	case len(newNodes) < expected && codeOf(failure) == Refused:
		// Either of two new nodes may be the misconfigured one, so neither gives up.
		return errorf(Unavailable, "%v", failure)
	case len(newNodes) < expected:
		return errorf(Unavailable, "%d of the %d nodes of --bootstrap-expect are up", len(newNodes), expected)
	case slices.Min(slices.Collect(maps.Keys(newNodes))) != n.self.ID:
		return errors.New("another node is to found the cluster")
	}
	// Nodes that see different seeds may both get here. Only one of them can claim the
	// store, and the other must try the seeds again.
	if err := n.foundCluster(ctx); err != nil {
		return errorf(Unavailable, "%v", err)
	}
	return nil
}

// joinThrough asks a member to have this node added, or its record updated.
func (n *Node) joinThrough(ctx context.Context, member peer) error {
	self, err := n.asCandidate(ctx)
	if err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, 2*writeTimeout)
	defer cancel()
	clusterID, err := opJoin.call(asking, &n.peers, member, self)
	if err != nil || n.ClusterID() != "" {
		return n.confirmRefusal(ctx, self, err)
	}
	n.log.Info("joined", "cluster", clusterID)
	return n.saveClusterID(clusterID, false)
}

// claimStore makes clusterID the owner of the store, if previousOwner still is, or nobody.
func (n *Node) claimStore(ctx context.Context, previousOwner, clusterID string) error {
	owner, err := n.config.Store.SwapOwner(ctx, previousOwner, clusterID)
	if err == nil && owner == "" { // the store has lost its data since previousOwner was read
		owner, err = n.config.Store.SwapOwner(ctx, "", clusterID)
	}
	if err != nil {
		return err
	}
	if owner != clusterID {
		return errorf(Refused, "this Redis already belongs to cluster %s; use --join to enter that cluster, or --new-cluster if it is gone for good", owner)
	}
	n.ownsStore.Store(true)
	return nil
}

// saveClusterID records in the data folder which cluster the node belongs to.
func (n *Node) saveClusterID(clusterID string, founding bool) error {
	identity := storage.Identity{NodeID: n.self.ID, Instance: n.self.Instance, ClusterID: clusterID, Founding: founding}
	if err := n.folder.SetIdentity(identity); err != nil {
		return errorf(Refused, "cannot write to data folder %s: %v", n.folder.Dir, err)
	}
	n.clusterID.Store(&clusterID)
	n.ownsStore.Store(true)
	return nil
}
