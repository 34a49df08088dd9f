package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/cluster"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/shared/version"
	"github.com/shardwarden/shardwarden/internal/store/history"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/transport/grpcapi"
	"github.com/shardwarden/shardwarden/internal/transport/httpapi"
)

func (n *Node) closeLater(what string, closer func() error) {
	n.undo = append(n.undo, func() {
		if err := closer(); err != nil && !errors.Is(err, net.ErrClosed) {
			n.log.Warn("could not close "+what, "because", err)
		}
	})
}

func (n *Node) listen(ctx context.Context) (err error) {
	n.self.Version = version.String()
	for which, advertised := range []*string{&n.self.HTTPAddress, &n.self.GRPCAddress, &n.self.RaftAddress} {
		if n.listeners[which], err = n.config.listen(ctx, port(which)); err != nil {
			return err
		}
		n.closeLater("a port", n.listeners[which].Close)
		if *advertised, err = n.config.advertised(n.listeners[which].Addr(), n.listeners[httpPort].Addr()); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) openStore(ctx context.Context) error {
	n.config.History.Prefix, n.config.History.Timeout = n.config.Store.Prefix, n.config.Store.Timeout
	if n.config.Redis.URL == "" {
		if n.history = n.config.SharedHistory; n.history == nil {
			n.history = history.NewMemory(n.config.History)
		}
		if n.store = n.config.SharedStore; n.store == nil {
			n.store = connstate.NewMemory(n.config.Store)
		}
		if n.boxes = n.config.SharedBoxes; n.boxes == nil {
			n.boxes = inbox.NewMemory(n.config.inboxes())
		}
		return nil
	}
	n.config.Redis.Timeout = n.config.Store.Timeout
	client, err := redisconn.Open(ctx, n.config.Redis)
	if err != nil {
		return err
	}
	n.closeLater("Redis", client.Close)
	n.store, n.boxes = connstate.NewRedis(client, n.config.Store), inbox.NewRedis(client, n.config.inboxes())
	n.history = history.NewRedis(client, n.config.History)
	n.evictionPolicy = func(ctx context.Context) (string, error) { return redisconn.EvictionPolicy(ctx, client) }
	if policy, err := n.evictionPolicy(ctx); err == nil && policy != "noeviction" {
		n.log.Warn("when Redis is full it will drop open intervals and marks; set maxmemory-policy to noeviction", "policy", policy)
	}
	return nil
}

func (n *Node) startNATS(ctx context.Context) (err error) {
	if n.config.NATSURL != "" {
		return nil
	}
	var addresses []string
	for _, which := range []port{natsPort, routePort} {
		address, err := n.config.listenAddress(which)
		if err != nil {
			return err
		}
		// The server binds by itself. A trial here gives the better message.
		trial, err := n.config.listen(ctx, which)
		if err != nil {
			return err
		}
		if err := trial.Close(); err != nil {
			return err
		}
		addresses = append(addresses, address.String())
	}
	config := bus.ServerConfig{Listen: addresses[0], RouteListen: addresses[1], Logger: n.log}
	n.secureNATS(&config)
	if n.nats, err = bus.StartServer(config); err != nil {
		return fmt.Errorf("the embedded NATS: %w", err)
	}
	n.undo = append(n.undo, n.nats.Close)
	n.self.RouteAddress, err = n.config.advertised(n.nats.RouteAddr(), n.listeners[httpPort].Addr())
	return err
}

func (n *Node) openCluster(context.Context) (err error) {
	c := &n.config
	n.self.ID = c.ID
	config := cluster.Config{
		Self: n.self, DefaultID: defaultID(n.listeners[httpPort].Addr()), DataDir: c.DataDir, Listener: n.listeners[raftPort],
		Store: n.store, Lone: n.store.InMemory() && c.SharedStore == nil,
		Seeds: n.seeds(), BootstrapExpect: c.BootstrapExpect, NewCluster: c.NewCluster, JoinTimeout: c.JoinTimeout,
		ElectionTimeout: c.ElectionTimeout, ReplaceAfter: c.ReplaceAfter, SnapshotAfter: c.SnapshotAfter, Logger: n.log,
	}
	n.secureRaft(&config)
	if n.cluster, err = cluster.Open(config); err == nil {
		n.closeLater("Raft", n.cluster.Close)
	}
	return err
}

func (n *Node) connectBus(context.Context) (err error) {
	n.bus, err = bus.Connect(bus.Config{
		Server: n.nats, URL: n.config.NATSURL, CredentialsFile: n.config.NATSCredentialsFile, CAFile: n.config.NATSCAFile,
		Prefix: n.config.NATSPrefix, Name: "shardwarden " + n.cluster.ID(), Logger: n.log,
	})
	if err != nil {
		return fmt.Errorf("cannot use NATS: %w", err)
	}
	n.undo = append(n.undo, n.bus.Close)
	return nil
}

// serve opens the doors before the node is ready, so that it can say so.
func (n *Node) serve(context.Context) (err error) {
	n.service, err = service.New(service.Config{
		Cluster: n.cluster, Store: n.store, Boxes: n.boxes, History: n.history, Bus: n.bus, Metrics: n.metrics, Logger: n.log, NeedsTokens: n.keyring != nil,
		NATS: n.nats, EvictionPolicy: n.evictionPolicy,
		RaftAddress: n.self.RaftAddress, StoreTimeout: n.config.Store.Timeout, AllowOnStoreFailure: n.config.AllowOnStoreFailure,
	})
	if err != nil {
		return err
	}
	patience := cmp.Or(n.config.ClientTimeout, defaultClientTimeout)
	n.grpc = grpcapi.New(n.service, cmp.Or(n.config.MaxStreams, defaultMaxStreams), patience)
	n.http = &http.Server{
		Handler:           httpapi.New(n.service, httpapi.Names{Own: []string{n.config.Listen, n.self.HTTPAddress}, Allowed: n.config.AllowedHosts}),
		ConnContext:       httpapi.WithPeer,
		ReadHeaderTimeout: patience,
		ReadTimeout:       6 * patience,
		WriteTimeout:      12 * patience,
		IdleTimeout:       12 * patience,
		MaxHeaderBytes:    16 << 10,
		ErrorLog:          slog.NewLogLogger(n.log.Handler(), slog.LevelWarn),
	}
	n.undo = append(n.undo, n.service.Drain, n.grpc.Stop)
	n.closeLater("HTTP", n.http.Close)
	// Both ride out passing errors, and so end only when they are closed.
	n.tasks.Go(func() { _ = n.http.Serve(n.gated(httpPort, "http/1.1")) })
	n.tasks.Go(func() { _ = n.grpc.Serve(n.gated(grpcPort, "h2")) })
	return nil
}
