package rig

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
)

// Node is a "shardwarden serve" process. It listens on the first five of its Ports:
// HTTP, gRPC, Raft, NATS and NATS routes.
type Node struct {
	Process
	ID, DataDir string
	Ports       Ports
	// Credentials are set by [Node.Secure].
	Credentials httpclient.Credentials
}

// NewNode prepares a node that keeps its data folder and its log in dir, without
// starting it. Flags in args override the ones that it sets.
func NewNode(binary, dir, id string, args ...string) (*Node, error) {
	ports, err := ReservePorts()
	if err != nil {
		return nil, err
	}
	n := &Node{ID: id, DataDir: filepath.Join(dir, id), Ports: ports}
	n.Path = binary
	n.LogPath = filepath.Join(dir, id+".log")
	n.Args = append([]string{"serve", "--id", id, "--data", n.DataDir, "--listen", n.Address()}, args...)
	return n, nil
}

// Address returns the HTTP address.
func (n *Node) Address() string { return n.Ports.Address(0) }

// GRPCAddress returns the gRPC address.
func (n *Node) GRPCAddress() string { return n.Ports.Address(1) }

// NATSURL returns the URL of the embedded NATS.
func (n *Node) NATSURL() string { return "nats://" + n.Ports.Address(3) }

// Up starts the node, and waits until it is ready.
func (n *Node) Up(ctx context.Context) error {
	if err := n.Start(); err != nil {
		return err
	}
	return n.AwaitReady(ctx)
}

// AwaitReady waits until /readyz succeeds. It fails at once if the node exits.
func (n *Node) AwaitReady(ctx context.Context) error {
	return n.Await(ctx, func() error {
		_, err := httpclient.Do(ctx, http.MethodGet, n.Address(), "/readyz", nil)
		return err
	})
}

// Status asks the node about the cluster; see [httpclient.Status].
func (n *Node) Status(ctx context.Context, quick bool) (*api.ClusterStatusResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return n.Credentials.Status(ctx, n.Address(), quick)
}

// Close kills the node and frees its ports.
func (n *Node) Close() {
	n.Kill()
	_ = n.Ports.Close() // a second Close is harmless
}

// AwaitLeader waits until all running nodes agree on a leader that is one of them.
func AwaitLeader(ctx context.Context, nodes []*Node) (leader *Node, _ error) {
	err := Until(ctx, func() error {
		var named []string
		for _, node := range nodes {
			if node.Running() {
				status, err := node.Status(ctx, true)
				if err != nil {
					return err
				}
				named = append(named, status.GetLeader())
			}
		}
		for _, leader = range nodes {
			if leader.Running() && slices.Equal(slices.Compact(slices.Clone(named)), []string{leader.ID}) {
				return nil
			}
		}
		return fmt.Errorf("the nodes name these leaders: %q", named)
	})
	return leader, err
}
