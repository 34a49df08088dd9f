// Package node builds, starts and stops one node from a config.
package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/cluster"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/service/metrics"
	"github.com/shardwarden/shardwarden/internal/shared/version"
	"github.com/shardwarden/shardwarden/internal/store/history"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
	"github.com/shardwarden/shardwarden/internal/transport/grpcapi"
	"github.com/shardwarden/shardwarden/internal/transport/natsapi"
)

const (
	// meshWait bounds how long a node delays its readiness for the others' NATS.
	meshWait = time.Second
	// drainWait bounds each step of a graceful stop.
	drainWait = 3 * time.Second
)

// Node is a running node.
type Node struct {
	config Config
	log    *slog.Logger
	self   fsm.Member

	keyring *secret.Keyring            // nil without a secret
	tls     atomic.Pointer[tls.Config] // nil without a certificate
	watched []watched
	// opened is set once service may be asked about tokens.
	opened  atomic.Bool
	meshing sync.Mutex
	metrics *metrics.Metrics
	dropped func()

	listeners [raftPort + 1]net.Listener
	store     *connstate.Store
	boxes     *inbox.Store
	history   *history.Store
	nats      *bus.Server // nil with an outside NATS
	bus       *bus.Bus
	cluster   *cluster.Node
	service   *service.Service
	http      *http.Server
	grpc      *grpcapi.Server
	stopNATS  func()

	evictionPolicy func(context.Context) (string, error) // nil without Redis

	// undo lists how to close what has been opened, in order of opening.
	undo  []func()
	tasks sync.WaitGroup
	stop  sync.Once
}

// Start returns a node that is ready. ctx bounds only the start.
func Start(ctx context.Context, config Config) (*Node, error) {
	n := &Node{config: config, log: cmp.Or(config.Logger, slog.Default()), metrics: metrics.New(version.String())}
	n.dropped = n.metrics.Counter("connections_dropped_total", "Connections that were closed because a port was full.")
	// All that can fail on this machine comes before the first lasting change.
	for _, step := range []func(context.Context) error{
		n.loadKeys, n.listen, n.openStore, n.startNATS, n.watchFiles, n.openCluster, n.connectBus, n.serve, n.enter,
	} {
		if err := step(ctx); err != nil {
			n.Kill()
			return nil, err
		}
	}
	return n, nil
}

// enter makes the node a member, and then opens it for work.
func (n *Node) enter(ctx context.Context) (err error) {
	if err := n.cluster.Start(ctx); err != nil {
		return err
	}
	if err := n.seedFirstToken(ctx); err != nil {
		return err
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	n.undo = append(n.undo, func() {
		end()
		background.Wait()
	})
	if n.nats != nil {
		background.Go(func() { n.keepMesh(life) })
		n.awaitMesh(ctx)
	}
	if n.stopNATS, err = natsapi.Serve(life, n.service); err != nil {
		return err
	}
	n.warnOfExposure()
	n.service.Open()
	n.opened.Store(true)
	n.grpc.SetServing(true)
	background.Go(func() { n.service.Tend(life) })
	background.Go(func() { n.service.Record(life) })
	n.log.Info("ready", "node", n.cluster.ID(), "cluster", n.cluster.ClusterID(), "http", n.self.HTTPAddress, "grpc", n.self.GRPCAddress)
	return nil
}

// keepMesh connects the embedded NATS to that of every member.
func (n *Node) keepMesh(ctx context.Context) {
	for {
		state := n.cluster.State()
		var routes []string
		for _, member := range state.Members {
			if member.ID != n.cluster.ID() && member.RouteAddress != "" {
				routes = append(routes, member.RouteAddress)
			}
		}
		n.meshing.Lock()
		err := n.nats.Mesh(n.cluster.ClusterID(), routes)
		if n.meshing.Unlock(); err != nil {
			n.log.Error("cannot connect the embedded NATS to the other nodes", "because", err)
		}
		select {
		case <-state.Superseded():
		case <-ctx.Done():
			return
		}
	}
}

// awaitMesh keeps a node's first events from being heard by itself alone.
func (n *Node) awaitMesh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, meshWait)
	defer cancel()
	others := slices.DeleteFunc(n.cluster.Status(ctx), func(member cluster.Status) bool {
		return !member.Healthy || member.RouteAddress == "" || member.ID == n.cluster.ID()
	})
	for n.nats.Peers() < len(others) && ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
}

// ID returns the node's id.
func (n *Node) ID() string { return n.cluster.ID() }

// Address returns the HTTP address by which others know the node.
func (n *Node) Address() string { return n.self.HTTPAddress }

// NATSAddress returns where clients reach the embedded NATS server.
func (n *Node) NATSAddress() string { return n.nats.Addr().String() }

// Run serves until ctx ends or the node cannot go on, and then stops it. To be
// removed from the cluster is no error.
func (n *Node) Run(ctx context.Context) (err error) {
	select {
	case <-ctx.Done():
	case <-n.cluster.Done():
		if err = n.cluster.Err(); errors.Is(err, cluster.ErrRemoved) {
			n.log.Warn(err.Error())
			err = nil
		}
	}
	n.Stop(context.WithoutCancel(ctx))
	return err
}

// Stop turns the node unready, hands over the lead, answers what it has been
// asked, and closes everything.
func (n *Node) Stop(ctx context.Context) {
	n.stop.Do(func() {
		n.log.Info("stopping")
		within := func(step func(context.Context)) {
			ctx, cancel := context.WithTimeout(ctx, drainWait)
			defer cancel()
			step(ctx)
		}
		n.service.Drain()
		n.grpc.SetServing(false)
		within(n.cluster.Drain)
		n.stopNATS()
		time.Sleep(n.config.DrainDelay)
		within(func(ctx context.Context) {
			defer context.AfterFunc(ctx, n.grpc.Stop)()
			var doors sync.WaitGroup
			doors.Go(n.grpc.GracefulStop)
			_ = n.http.Shutdown(ctx) // close cuts off what is left
			doors.Wait()
		})
		within(n.service.FlushHistory)
		n.close()
	})
}

// Kill closes everything at once, as near to a crash as one process can come.
func (n *Node) Kill() {
	n.stop.Do(n.close)
}

func (n *Node) close() {
	for _, undo := range slices.Backward(n.undo) {
		undo()
	}
	n.tasks.Wait()
}
