// Package client is the library that a shard links.
//
// A [Client] keeps a copy of the registry and judges the stateless rules in
// process. It heartbeats, and moves to another node when one fails. It gives every
// request an id, so that a retry never takes effect twice.
//
// # Joined players
//
// A player is on one shard at a time, so that shard can decide the player's intervals
// itself. [Client.Join] begins such a local stay and returns a [Player], whose
// [Player.TryCheck] answers from memory. When the player moves, the stay stops
// deciding and hands its intervals over, through the cluster, to the next shard. That
// shard refuses calls with an interval until they have come.
//
// Two accepted calls of one key are then never closer than the rule allows, on one
// shard or across moves. The exceptions are a verdict that is Degraded, and a hand-over
// that was [HandoverMissed]. While the cluster is out of reach, the shard goes on
// deciding for its players and admits new ones after three seconds.
//
// The store still decides the intervals of a definition with authority cluster, and
// all those of a player who has not joined. [Player.Submit] asks it without waiting,
// and [Client.Check] waits. Calls that wait at the same moment share one message.
//
// A [Messenger] sends RPCs to players on any shard, and hands those that arrive to
// typed handlers.
//
// # Concurrency
//
// All methods are safe for concurrent use. Those without a context do not wait for
// the network, except for [Client.Close], so a game may call them inside its tick.
// Each Player has a lock of its own, and no goroutine. Background goroutines send
// connects, disconnects and long intervals in batches, and listen for recalls. They
// run no callback of Submit and no [Config.OnNotice]: those wait for [Client.Pump].
//
// The error of a failed request is, or wraps, an [*api.Error]. If the caller's
// context ended it, it wraps that context's error too.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/shared/refusals"
	"github.com/shardwarden/shardwarden/registry"
)

// Config says who the shard is and where the cluster is. A zero field takes its
// default.
type Config struct {
	// Servers are HTTP addresses of nodes, as for --server. One is enough: the
	// client learns of the others from it.
	Servers []string
	// GRPCServers, instead of Servers, are used as they are and no others. This is
	// for a load balancer, or for nodes whose advertised addresses are out of reach.
	GRPCServers []string

	// Token is needed where the cluster has a secret. It must be allowed to speak
	// for Shard.
	Token string
	// TLS is needed where the nodes have a certificate. A server that is given as
	// https:// turns it on with the system's authorities.
	TLS *tls.Config
	// AllowCleartext lets Token go to another machine without TLS.
	AllowCleartext bool

	// Shard names this game server. It is required, and no two may share it.
	Shard string
	// Mission names this run of the shard. The default is random.
	Mission string

	// Timeout bounds a request with all its retries. Default ten seconds. A request
	// that the cluster recognises by its id for 30 seconds, such as a connect or a
	// claim, ends after 25 even if Timeout is longer.
	Timeout time.Duration
	// NodeTimeout is how long a silent node is borne before the next is tried. It
	// should be above the nodes' --store-timeout. Default two seconds.
	NodeTimeout time.Duration
	// HeartbeatInterval should be well below the nodes' --shard-timeout. Default
	// five seconds; a negative one sends no heartbeats until the first [Client.Join].
	HeartbeatInterval time.Duration

	// Clock times the intervals of joined players, as an offset from any fixed start.
	// It may be a game's tick time. It must never go back, must be safe for concurrent
	// use, and must not call the client. The default is the process's monotonic clock.
	// Timeouts always use that. With a clock that moves in ticks, intervals that are
	// handed over become up to one tick longer, so that none closes early.
	Clock func() time.Duration
	// OnNotice is called in [Client.Pump] with each [NoticeRecalled],
	// [NoticeHandoverMissed] and [NoticeSuperseded].
	OnNotice func(Notice)

	// Logger gets the refusals that are decided in process. Default [slog.Default].
	Logger *slog.Logger
	// DialOptions are added to every gRPC connection.
	DialOptions []grpc.DialOption
}

// Client is a shard's connection to the cluster.
type Client struct {
	config   Config
	log      *slog.Logger
	refusals *refusals.Log

	nodes    *nodes
	mirror   mirror
	packer   packer
	session  session
	reporter reporter

	heartbeat     heartbeat
	batcher       batcher
	localRefusals localRefusals
	writeBehind   writeBehind
	takeBacks     takeBacks
	pump          pump
	ticks         tickMeter

	// degraded is set while recalls may not be reaching this shard.
	degraded atomic.Bool
	// started is where the default clock begins.
	started time.Time

	messenger atomic.Pointer[Messenger]

	idPrefix string
	idCount  atomic.Uint64

	life  context.Context //nolint:containedctx // the client's own lifetime
	end   context.CancelFunc
	tasks sync.WaitGroup
	// requests are those that run for a caller who is not waiting. Close ends them first.
	requests taskGroup
}

// New returns a client that has a current copy of the registry. ctx bounds only
// the start.
func New(ctx context.Context, config Config) (*Client, error) {
	config.Servers, config.DialOptions = slices.Clone(config.Servers), slices.Clone(config.DialOptions)
	config.Mission = cmp.Or(config.Mission, rand.Text())
	config.Timeout = cmp.Or(config.Timeout, 10*time.Second)
	config.NodeTimeout = cmp.Or(config.NodeTimeout, 2*time.Second)
	config.HeartbeatInterval = cmp.Or(config.HeartbeatInterval, 5*time.Second)
	if err := config.check(); err != nil {
		return nil, api.AsError(err)
	}
	c := &Client{config: config, log: cmp.Or(config.Logger, slog.Default()), idPrefix: rand.Text()[:13]}
	c.refusals = refusals.New(c.log)
	c.life, c.end = context.WithCancel(context.WithoutCancel(ctx))
	c.nodes = newNodes(c.life, &c.config)
	c.mirror.init()
	c.packer.init()
	c.reporter.init()
	c.session.init(config.Mission)
	c.heartbeat.init(c.life)
	c.batcher.init()
	c.writeBehind.wake = newSignal()
	c.requests.init(c.life)
	c.started = time.Now()
	c.tasks.Go(c.watchRegistry)
	if err := c.start(ctx); err != nil {
		c.Close()
		return nil, withCause(ctx, err)
	}
	return c, nil
}

func (c *Config) credentials() httpclient.Credentials {
	return httpclient.Credentials{Token: c.Token, TLS: c.TLS, AllowCleartext: c.AllowCleartext}.For(c.Servers...)
}

func (c *Config) check() error {
	for _, server := range slices.Concat(c.Servers, c.GRPCServers) {
		if err := c.credentials().Check(server); err != nil && server != "" {
			return err
		}
	}
	switch {
	case c.Shard == "":
		return api.Errorf(api.CodeInvalidArgument, "Config.Shard is required")
	case (len(c.Servers) == 0) == (len(c.GRPCServers) == 0):
		return api.Errorf(api.CodeInvalidArgument, "Config needs either Servers or GRPCServers")
	case slices.ContainsFunc(slices.Concat(c.Servers, c.GRPCServers), func(address string) bool { return strings.TrimSpace(address) == "" }):
		return api.Errorf(api.CodeInvalidArgument, "Config has an empty address among its servers")
	case c.Timeout < 0 || c.NodeTimeout < 0:
		return api.Errorf(api.CodeInvalidArgument, "Config.Timeout and Config.NodeTimeout must not be negative")
	default:
		return errors.Join(registry.CheckText("Config.Shard", c.Shard), registry.CheckText("Config.Mission", c.Mission))
	}
}

func (c *Client) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	// No wait mends a wrong token, so that is found out first.
	if _, err := unary(ctx, c, api.ShardwardenClient.Whoami, &api.WhoamiRequest{Shard: c.config.Shard}); err != nil {
		return api.AsError(err)
	}
	if err := c.mirror.await(ctx, 0); err != nil {
		return err
	}
	c.tasks.Go(c.packChecks)
	c.tasks.Go(c.sendBatches)
	c.tasks.Go(c.keepReporting)
	c.tasks.Go(c.nodes.keepCurrent)
	if c.config.HeartbeatInterval > 0 {
		// The first heartbeat finishes the previous run's mission, which should be
		// over before players connect. If the store is down, a later one does it.
		first, cancel := context.WithTimeout(ctx, c.config.NodeTimeout)
		defer cancel()
		c.beat(first)
	}
	c.tasks.Go(c.stayAlive)
	return nil
}

// Close hands over the players who are still joined, as [Player.Transfer] does, and
// waits up to two seconds for the cluster to take all disconnects. It reports the last
// verdicts, for which it waits a quarter of a second at most, and ends all requests
// under way. Callbacks of [Player.Submit] that are still due run in the next [Client.Pump].
//
// Close does not finish the mission: call [Client.FinishMission] first, or leave that
// to the shard timeout.
func (c *Client) Close() {
	c.requests.stop()
	c.handOverAll()
	c.report(lastReportWait)
	c.end()
	c.tasks.Wait()
	c.nodes.close()
}

// newID is unique among all clients.
func (c *Client) newID() string {
	var scratch [32]byte
	return string(c.appendID(scratch[:0], c.idCount.Add(1)))
}

func (c *Client) appendID(text []byte, number uint64) []byte {
	return strconv.AppendUint(append(text, c.idPrefix...), number, 32)
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
