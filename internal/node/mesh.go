package node

import (
	"context"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/cluster"
)

const (
	// meshTimeout bounds how long a node delays its readiness for the others' NATS.
	meshTimeout      = time.Second
	meshPollInterval = 5 * time.Millisecond
)

// maintainMesh keeps the embedded NATS connected to that of every member.
func (n *Node) maintainMesh(ctx context.Context) {
	for {
		state := n.cluster.State()
		var routes []string
		for _, member := range state.Members {
			if member.ID != n.cluster.ID() && member.RouteAddress != "" {
				routes = append(routes, member.RouteAddress)
			}
		}
		n.meshMu.Lock()
		err := n.nats.Mesh(n.cluster.ClusterID(), routes)
		n.meshMu.Unlock()
		if err != nil {
			n.log.Error("cannot connect the embedded NATS to the other nodes", "because", err)
		}
		select {
		case <-state.Superseded():
		case <-ctx.Done():
			return
		}
	}
}

// awaitMesh waits for the routes to all healthy members, so that they get this node's first events.
func (n *Node) awaitMesh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, meshTimeout)
	defer cancel()
	others := slices.DeleteFunc(n.cluster.Status(ctx), func(member cluster.Status) bool {
		return !member.Healthy || member.RouteAddress == "" || member.ID == n.cluster.ID()
	})
	for n.nats.Peers() < len(others) && ctx.Err() == nil {
		time.Sleep(meshPollInterval)
	}
}
