package redisconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

const (
	probeInterval = 100 * time.Millisecond
	// A probe has the store's timeout, within these bounds. The upper one bounds how many overlap.
	minProbeTimeout = time.Second
	maxProbeTimeout = 5 * time.Second
)

var (
	// errWentDown is for commands that may have been sent before the breaker opened.
	errWentDown = errors.New("the server went down")
	// errFailedShard keeps a reply to CLUSTER SHARDS from go-redis, which then asks for CLUSTER
	// SLOTS. Once it has read that a master has failed, it fails every pipeline with a key of that
	// master, past the breakers, and until the other masters agree that it is back.
	errFailedShard = errors.New("a server of the cluster has failed")
)

// A breaker is the go-redis hook of one server. After a command has failed, it probes the server
// until that answers. If the probes fail for a whole timeout, the server is down, and commands
// fail with [luarun.ErrDown] without being sent. So a shorter fault still shows only as delay.
//
// Only probes can open it, so a slow script or a pause of this process does not.
type breaker struct {
	server  *redis.Client
	timeout time.Duration
	// key is one that an ACL allows.
	key string
	// findMasters starts to look for a replica that has taken the server's place.
	findMasters func(context.Context)

	probing atomic.Bool
	// ranScript says that a script has succeeded since the probes began.
	ranScript atomic.Bool
	// down has the error for commands while the server is down, and is otherwise nil.
	down    atomic.Pointer[error]
	outages atomic.Int64
}

// ProcessHook implements [redis.Hook].
func (b *breaker) ProcessHook(send redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error {
		if err := b.refusal(ctx, command); err != nil {
			return err
		}
		err := send(ctx, command)
		b.observe(command, err)
		if shards, ok := command.(*redis.ClusterShardsCmd); ok && slices.ContainsFunc(shards.Val(), hasFailedServer) {
			return errFailedShard
		}
		return err
	}
}

func hasFailedServer(shard redis.ClusterShard) bool {
	return slices.ContainsFunc(shard.Nodes, func(server redis.Node) bool { return server.Health != "online" })
}

// ProcessPipelineHook implements [redis.Hook].
func (b *breaker) ProcessPipelineHook(send redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		if err := b.refusal(ctx, commands...); err != nil {
			for _, command := range commands {
				command.SetErr(err)
			}
			return err
		}
		err := send(ctx, commands)
		last := commands[len(commands)-1]
		b.observe(last, cmp.Or(err, last.Err()))
		return err
	}
}

// refusal returns nil if the commands may be sent.
func (b *breaker) refusal(ctx context.Context, commands ...redis.Cmder) error {
	down := b.down.Load()
	if down == nil || ctx.Err() != nil {
		return nil //nolint:nilerr // go-redis reports an ended context itself
	}
	// A handshake belongs to commands that have been let through.
	if slices.Contains([]string{"hello", "auth", "select"}, commands[0].Name()) {
		return nil
	}
	// The client of a Redis Cluster repeats commands by itself.
	if slices.ContainsFunc(commands, func(command redis.Cmder) bool { return command.Err() != nil }) {
		return errWentDown
	}
	return *down
}

func (b *breaker) observe(command redis.Cmder, err error) {
	if err == nil && b.probing.Load() && strings.HasPrefix(command.Name(), "eval") {
		b.ranScript.Store(true)
	}
	if isOutage(err) && b.probing.CompareAndSwap(false, true) {
		b.ranScript.Store(false)
		go b.probeUntilUp()
	}
}

// probeUntilUp also returns when the client is closed. Its probes overlap, so that one which
// hangs does not delay the recovery.
func (b *breaker) probeUntilUp() {
	defer b.probing.Store(false)
	defer b.down.Store(nil)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	ticker := time.NewTicker(probeInterval)
	defer ticker.Stop()
	failingSince := time.Now()
	results := make(chan error)
	for {
		select {
		case <-ticker.C:
			if b.ranScript.Load() || b.isClosed(ctx) {
				return
			}
			b.findMasters(ctx)
			go b.probe(ctx, results)
		case err := <-results:
			if b.ranScript.Load() || !isOutage(err) {
				return
			}
			if time.Since(failingSince) >= b.timeout {
				b.open(err)
			}
		}
	}
}

func (b *breaker) open(cause error) {
	err := fmt.Errorf("%w: %s", luarun.ErrDown, describe(cause))
	wasDown := b.down.Swap(&err) != nil
	if !wasDown {
		b.outages.Add(1)
	}
}

// probe reads a key on a new connection, since those in the pool may be busy or dead. A PING
// would succeed on a Redis Cluster that is down.
func (b *breaker) probe(ctx context.Context, results chan<- error) {
	pool := b.server.Options()
	timeout := min(max(b.timeout, minProbeTimeout), maxProbeTimeout)
	client := redis.NewClient(&redis.Options{
		Addr: pool.Addr, Dialer: pool.Dialer, Username: pool.Username, Password: pool.Password,
		Protocol: pool.Protocol, DisableIdentity: true, MaintNotificationsConfig: noMaintenanceNotices(),
		MaxRetries: -1, DialerRetries: 1, DialTimeout: timeout, ReadTimeout: timeout,
	})
	probeCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	context.AfterFunc(probeCtx, func() { _ = client.Close() }) // this also ends a read
	err := client.Exists(probeCtx, b.key).Err()
	if err != nil && probeCtx.Err() != nil {
		err = fmt.Errorf("no answer within %v", timeout)
	}
	select {
	case results <- err:
	case <-ctx.Done():
	}
}

// isClosed asks with a cancelled context, so that nothing is sent.
func (b *breaker) isClosed(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return errors.Is(b.server.Ping(ctx).Err(), redis.ErrClosed)
}
