package chaos

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

// The nodes' settings.
const (
	shardTimeout = 5 * time.Second
	storeTimeout = time.Second
	handoverWait = time.Second
)

// A world is everything that a run starts.
type world struct {
	*recorder
	config Config
	random *rand.Rand
	shards *shards
	// arena is the shards that run as processes. All but the last play local stays.
	arena []*arenaShard

	// nodes are the three that stay. Others come and go within one fault.
	nodes   []*node
	guests  int
	network *network
	diskErr error

	// The nodes reach master through redis, as they would a managed endpoint.
	master, replica *rig.Redis
	redis           *rig.Proxy
	nats            *bus.Server
	natsPorts       rig.Ports

	// The run's own requests show the admin token. Shards have tokens of their own.
	security rig.Security

	undo []func()
}

// A node is reached by its peers and by the Go clients through proxies. The run's
// own HTTP requests go to it directly.
type node struct {
	*rig.Node
	front rig.Ports
	grpc  *rig.Proxy
}

func (w *world) later(undo func()) { w.undo = append(w.undo, undo) }

func (w *world) close() {
	for _, undo := range slices.Backward(w.undo) {
		undo()
	}
}

func (w *world) reservePorts() (rig.Ports, error) {
	ports, err := rig.ReservePorts()
	if err == nil {
		w.later(func() { _ = ports.Close() }) // the block is free either way
	}
	return ports, err
}

func (w *world) proxy(address, target string) (*rig.Proxy, error) {
	proxy, err := rig.NewProxy(address, target)
	if err == nil {
		w.later(proxy.Close)
	}
	return proxy, err
}

func (w *world) build(ctx context.Context) (err error) {
	if w.security, err = rig.NewSecurity(w.config.Dir); err != nil {
		return err
	}
	w.network = &network{}
	if w.network.keyring, err = secret.Load(w.security.SecretFile); err != nil {
		return err
	}
	if err := w.startRedis(ctx); err != nil {
		return err
	}
	if w.natsPorts, err = w.reservePorts(); err != nil {
		return err
	}
	if err := w.startNATS(); err != nil {
		return err
	}
	w.later(func() { w.nats.Close() })
	for _, id := range []string{"n1", "n2", "n3"} {
		next, err := w.newNode(id)
		if err == nil {
			err = next.Up(ctx)
		}
		if err != nil {
			return err
		}
		w.nodes = append(w.nodes, next)
	}
	return w.settle(ctx)
}

func (w *world) startRedis(ctx context.Context) (err error) {
	for i, server := range []**rig.Redis{&w.master, &w.replica} {
		dir := filepath.Join(w.config.Dir, fmt.Sprint("redis-", i+1))
		// Each write reaches the file before its reply, so a restart loses none.
		*server, err = rig.NewRedis(dir, "--appendonly", "yes", "--appendfsync", "no", "--repl-diskless-sync-delay", "0")
		if err != nil {
			return err
		}
		(*server).LogPath = dir + ".log" // some faults replace the folder
		w.later((*server).Close)
		if err := (*server).Up(ctx); err != nil {
			return err
		}
	}
	if w.redis, err = w.proxy("127.0.0.1:0", w.master.Address()); err != nil {
		return err
	}
	return follow(ctx, w.replica, w.master)
}

func (w *world) startNATS() error {
	server, err := bus.StartServer(bus.ServerConfig{
		Listen: w.natsPorts.Address(0), RouteListen: w.natsPorts.Address(1), Logger: slog.New(slog.DiscardHandler),
	})
	if err == nil {
		w.nats = server
	}
	return err
}

// newNode prepares a node that joins through all the others.
func (w *world) newNode(id string) (n *node, err error) {
	n = &node{}
	if n.front, err = w.reservePorts(); err != nil {
		return nil, err
	}
	args := []string{
		"--advertise", n.front.Address(0), "--redis", "redis://" + w.redis.Address(), "--nats", "nats://" + w.natsPorts.Address(0),
		"--shard-timeout", shardTimeout.String(), "--store-timeout", storeTimeout.String(), "--handover-wait", handoverWait.String(),
		"--snapshot-after", "64",
	}
	for _, other := range w.nodes {
		args = append(args, "--join", other.Address())
	}
	if n.Node, err = rig.NewNode(w.config.Binary, w.config.Dir, id, args...); err != nil {
		return nil, err
	}
	n.Secure(w.security)
	if n.Disk, w.diskErr = rig.NewDisk(); w.diskErr == nil {
		w.later(n.Disk.Close)
	}
	w.later(n.Close)
	if _, err = w.proxy(n.front.Address(0), n.Address()); err != nil {
		return nil, err
	}
	if n.grpc, err = w.proxy(n.front.Address(1), n.GRPCAddress()); err != nil {
		return nil, err
	}
	closeSwitch, err := w.network.attach(id, n.front.Address(2), n.Ports.Address(2))
	if err == nil {
		w.later(closeSwitch)
	}
	return n, err
}

// crashes reports nodes and shards that panicked, also if they were started again since.
func (w *world) crashes() error {
	var found []error
	for _, n := range w.nodes {
		if log := n.Log(); strings.Contains(log, "\ngoroutine ") || strings.Contains(log, "DATA RACE") {
			found = append(found, fmt.Errorf("%s panicked or raced; see %s", n.ID, n.LogPath))
		}
	}
	for _, shard := range w.arena {
		if strings.Contains(shard.process.Log(), "\ngoroutine ") {
			found = append(found, fmt.Errorf("%s panicked; see %s", shard.name, shard.process.LogPath))
		}
	}
	return errors.Join(found...)
}
