package chaos

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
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

// An environment is everything that a run starts.
type environment struct {
	*recorder
	config   Config
	faults   activeFaults
	workload *workload
	// gameServers are the shards that run as processes. All but the last use local stays.
	gameServers []*gameServer

	// nodes are the three permanent members. A guest joins and leaves within one fault.
	nodes   []*node
	guests  int
	network *network
	// diskErr is why this system cannot inject disk faults, if it cannot.
	diskErr error

	// The nodes reach the master through the proxy redis, like the endpoint of a managed service.
	redisServers [2]*rig.Redis
	masterIndex  atomic.Int32
	redis        *rig.Proxy
	nats         *bus.Server
	natsPorts    rig.Ports

	// The run's own requests use the admin token. Shards have tokens of their own.
	security rig.Security

	cleanups []func()
}

// A node is reached by its peers and by the Go clients through proxies. The run's
// own HTTP requests go to it directly.
type node struct {
	*rig.Node
	// advertised are the ports that the node advertises. The proxies listen on them.
	advertised rig.Ports
	grpc       *rig.Proxy
	// downIn is the latest fault that killed or froze it.
	downIn atomic.Pointer[activeFault]
}

// down reports whether a fault keeps the node from answering.
func (n *node) down() bool { return n.downIn.Load().inForce() }

func (e *environment) master() *rig.Redis  { return e.redisServers[e.masterIndex.Load()] }
func (e *environment) replica() *rig.Redis { return e.redisServers[1-e.masterIndex.Load()] }

func (e *environment) onClose(cleanup func()) { e.cleanups = append(e.cleanups, cleanup) }

func (e *environment) close() {
	for _, cleanup := range slices.Backward(e.cleanups) {
		cleanup()
	}
}

func (e *environment) reservePorts() (rig.Ports, error) {
	ports, err := rig.ReservePorts()
	if err == nil {
		e.onClose(func() { _ = ports.Close() }) // the block is free either way
	}
	return ports, err
}

func (e *environment) proxy(address, target string) (*rig.Proxy, error) {
	proxy, err := rig.NewProxy(address, target)
	if err == nil {
		e.onClose(proxy.Close)
	}
	return proxy, err
}

func (e *environment) start(ctx context.Context) (err error) {
	e.security, err = rig.NewSecurity(e.config.Dir)
	if err != nil {
		return err
	}
	e.network = &network{}
	e.network.keyring, err = secret.Load(e.security.SecretFile)
	if err != nil {
		return err
	}
	if err := e.startRedis(ctx); err != nil {
		return err
	}
	e.natsPorts, err = e.reservePorts()
	if err != nil {
		return err
	}
	if err := e.startNATS(); err != nil {
		return err
	}
	e.onClose(func() { e.nats.Close() })
	for _, id := range []string{"n1", "n2", "n3"} {
		next, err := e.newNode(id)
		if err != nil {
			return err
		}
		if err := next.Up(ctx); err != nil {
			return err
		}
		e.nodes = append(e.nodes, next)
	}
	// With an empty folder and nobody to join, the first node would found another cluster.
	founder := e.nodes[0]
	for _, other := range e.except(founder) {
		founder.Args = append(founder.Args, "--join", other.Address())
	}
	return rig.Until(ctx, func() error { return e.checkVoters(ctx) })
}

func (e *environment) startRedis(ctx context.Context) (err error) {
	for i := range e.redisServers {
		dir := filepath.Join(e.config.Dir, fmt.Sprint("redis-", i+1))
		// Each write reaches the file before its reply, so a restart loses none.
		server, err := rig.NewRedis(dir, "--appendonly", "yes", "--appendfsync", "no", "--repl-diskless-sync-delay", "0")
		if err != nil {
			return err
		}
		server.LogPath = dir + ".log" // some faults replace the folder
		e.redisServers[i] = server
		e.onClose(server.Close)
		if err := server.Up(ctx); err != nil {
			return err
		}
	}
	e.redis, err = e.proxy("127.0.0.1:0", e.master().Address())
	if err != nil {
		return err
	}
	return e.follow(ctx)
}

func (e *environment) startNATS() error {
	server, err := bus.StartServer(bus.ServerConfig{
		Listen: e.natsPorts.Address(0), RouteListen: e.natsPorts.Address(1), Logger: slog.New(slog.DiscardHandler),
	})
	if err == nil {
		e.nats = server
	}
	return err
}

// newNode prepares a node that joins through all the others.
func (e *environment) newNode(id string) (n *node, err error) {
	n = &node{}
	n.advertised, err = e.reservePorts()
	if err != nil {
		return nil, err
	}
	args := []string{
		"--advertise", n.advertised.Address(0), "--redis", "redis://" + e.redis.Address(), "--nats", "nats://" + e.natsPorts.Address(0),
		"--shard-timeout", shardTimeout.String(), "--store-timeout", storeTimeout.String(), "--handover-wait", handoverWait.String(),
		"--snapshot-after", "32",
	}
	for _, other := range e.nodes {
		args = append(args, "--join", other.Address())
	}
	n.Node, err = rig.NewNode(e.config.Binary, e.config.Dir, id, args...)
	if err != nil {
		return nil, err
	}
	n.Secure(e.security)
	n.Disk, e.diskErr = rig.NewDisk()
	if e.diskErr == nil {
		e.onClose(n.Disk.Close)
	}
	e.onClose(n.Close)
	if _, err := e.proxy(n.advertised.Address(0), n.Address()); err != nil {
		return nil, err
	}
	n.grpc, err = e.proxy(n.advertised.Address(1), n.GRPCAddress())
	if err != nil {
		return nil, err
	}
	detach, err := e.network.attach(id, n.advertised.Address(2), n.Ports.Address(2))
	if err == nil {
		e.onClose(detach)
	}
	return n, err
}

// crashes reports nodes and shards that panicked, even if they have been restarted since.
func (e *environment) crashes() error {
	var found []error
	for _, n := range e.nodes {
		if log := n.Log(); strings.Contains(log, "\ngoroutine ") || strings.Contains(log, "DATA RACE") {
			found = append(found, fmt.Errorf("%s panicked or raced; see %s", n.ID, n.LogPath))
		}
	}
	for _, shard := range e.gameServers {
		if strings.Contains(shard.process.Log(), "\ngoroutine ") {
			found = append(found, fmt.Errorf("%s panicked; see %s", shard.name, shard.process.LogPath))
		}
	}
	return errors.Join(found...)
}
