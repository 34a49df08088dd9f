package client

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/async"
	"github.com/shardwarden/shardwarden/client/internal/checkbatch"
	"github.com/shardwarden/shardwarden/client/internal/failover"
	"github.com/shardwarden/shardwarden/client/internal/playerbatch"
	"github.com/shardwarden/shardwarden/client/internal/retry"
	"github.com/shardwarden/shardwarden/internal/shared/recording"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	// closeDisconnectWait is how long Close waits for the answers to its disconnects.
	closeDisconnectWait = 2 * time.Second
	// closeFlushWait is how long it waits for take-backs, and again for the last report.
	closeFlushWait = 250 * time.Millisecond
)

// Client is a shard's connection to the cluster. Create one with [New].
type Client struct {
	config Config

	nodes          *failover.Pool
	checks         *checkbatch.Batcher
	playerRequests *playerbatch.Batcher

	mirror    mirror
	session   session
	heartbeat heartbeat

	recorder        recording.Recorder // not a pointer, which saves each check a load
	reporter        reporter
	pendingRefusals pendingRefusals

	writeBehind writeBehind
	takeBacks   takeBacks
	pump        pump
	ticks       tickEstimate

	// degraded is set while recalls may not be reaching this shard.
	degraded atomic.Bool
	// started is the zero of the default clock.
	started time.Time

	messenger atomic.Pointer[Messenger]

	ids failover.IDs

	life  context.Context //nolint:containedctx // the client's own lifetime
	end   context.CancelFunc
	tasks sync.WaitGroup
	// submits runs the store checks of Player.Submit. Close ends them first.
	submits *async.Group
}

// New connects to the cluster, and returns once the client has a current copy of the
// registry. ctx bounds only this call: the client runs until [Client.Close].
func New(ctx context.Context, config Config) (*Client, error) {
	config.setDefaults()
	if err := config.validate(); err != nil {
		return nil, api.AsError(err)
	}
	c := &Client{config: config, ids: failover.NewIDs(), started: time.Now()}
	c.life, c.end = context.WithCancel(context.WithoutCancel(ctx))
	c.nodes = failover.NewPool(c.life, failover.Config{
		Servers:     slices.Clone(config.Servers),
		GRPCServers: config.GRPCServers,
		Credentials: config.credentials(),
		DialOptions: slices.Clone(config.DialOptions),
		Timeout:     config.Timeout,
		NodeTimeout: config.NodeTimeout,
	})
	c.checks = checkbatch.New(c.nodes, config.Shard)
	c.playerRequests = playerbatch.New(c.nodes, config.Shard, config.Logger)
	c.submits = async.NewGroup(c.life)
	c.mirror.init()
	c.session.init(config.Mission)
	c.heartbeat.init(c.life)
	c.reporter.init()
	c.recorder = *recording.New(c.reporter.tally, config.Logger)
	c.writeBehind.wake = async.NewSignal()

	if err := c.start(ctx); err != nil {
		c.Close()
		return nil, failover.WithContextError(ctx, err)
	}
	return c, nil
}

func (c *Client) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	c.tasks.Go(c.watchRegistry)
	// With a wrong token this fails at once, whereas the watch would retry until the timeout.
	_, err := failover.Call(ctx, c.nodes, api.ShardwardenClient.Whoami, &api.WhoamiRequest{Shard: c.config.Shard})
	if err != nil {
		return api.AsError(err)
	}
	if err := c.mirror.waitFor(ctx, 0); err != nil {
		return err
	}

	c.tasks.Go(func() { c.checks.Run(c.life) })
	c.tasks.Go(func() { c.playerRequests.Run(c.life) })
	c.tasks.Go(c.nodes.WatchMembers)
	c.tasks.Go(c.runReporter)
	c.tasks.Go(c.runWriteBehind)
	if c.config.HeartbeatInterval > 0 {
		// The first heartbeat finishes the previous run's mission, which should be over
		// before players connect. If the store is down, a later heartbeat does it.
		first, cancel := context.WithTimeout(ctx, c.config.NodeTimeout)
		defer cancel()
		c.sendHeartbeat(first)
	}
	c.tasks.Go(c.runHeartbeat)
	return nil
}

// Close ends the client and all requests in flight. It first hands over the players who
// are still joined, as [Player.Transfer] does, and waits up to two seconds for the cluster
// to answer all disconnects. It then waits up to a quarter of a second to take back the
// intervals of calls that it gave up (see [Client.Check]), and as long again to report the
// last verdicts. Callbacks of [Player.Submit] that are still due run in the next [Client.Pump].
//
// Close does not finish the mission. Call [Client.FinishMission] first, or leave that to
// the nodes' shard timeout.
func (c *Client) Close() {
	c.submits.Stop()
	c.transferAll()
	c.report(closeFlushWait)
	c.end()
	c.tasks.Wait()
	c.nodes.Close()
}

// transferAll ends every local stay for Close, and waits for the disconnects and take-backs.
func (c *Client) transferAll() {
	s := &c.session
	s.mu.Lock()
	s.closed = true
	_, unanswered := c.endAllStays(true)
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(c.life, closeDisconnectWait)
	defer cancel()
	if err := waitForDisconnects(ctx, unanswered); err != nil && c.life.Err() == nil {
		c.warn("closing before the cluster has taken all disconnects")
	}
	ctx, cancel = context.WithTimeout(ctx, closeFlushWait)
	defer cancel()
	async.Poll(ctx, retry.MinDelay, func() bool { return c.takeBacks.unconfirmed.Load() == 0 })
}

func (c *Client) warn(message string, fields ...any) {
	c.config.Logger.Warn(message, append([]any{"shard", c.config.Shard}, fields...)...)
}

// validateTexts takes pairs of a field's name and its value. gRPC cannot send text that is
// not UTF-8, and would not say which field has it.
func validateTexts(pairs ...string) error {
	for i := 0; i+1 < len(pairs); i += 2 {
		if err := registry.CheckText(pairs[i], pairs[i+1]); err != nil {
			return api.AsError(err)
		}
	}
	return nil
}
