package node

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/shared/atomicfile"
	"github.com/shardwarden/shardwarden/internal/store/history"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
)

// redisMarker is an empty file in the data folder of a node that has run with Redis.
const redisMarker = "uses-redis"

// openRedis opens the stores in Redis, unless there is none or they are open.
func (n *Node) openRedis(ctx context.Context) error {
	c := &n.config
	if c.Redis.URL == "" || n.store != nil {
		return nil
	}
	c.Redis.Prefix = c.Store.Prefix
	c.Redis.Timeout = c.Store.Timeout
	client, err := redisconn.Open(ctx, c.Redis)
	if err != nil {
		return err
	}
	n.closeLater("Redis", client.Close)
	n.store = connstate.NewRedis(client, c.Store)
	n.inboxes = inbox.NewRedis(client, c.inboxes())
	n.history = history.NewRedis(client, c.History)
	n.diagnoseRedis = func(ctx context.Context, reply *api.DiagnoseResponse) { diagnoseRedis(ctx, n, client, reply) }
	policy := redisconn.EvictionPolicy(ctx, client)
	if policy != "" && policy != "noeviction" {
		n.log.Warn("when Redis is full it will drop open intervals and marks; set maxmemory-policy to noeviction", "policy", policy)
	}
	return nil
}

// diagnoseRedis is not a method, so that the type of a Node does not reach go-redis's types.
func diagnoseRedis(ctx context.Context, n *Node, client redis.UniversalClient, reply *api.DiagnoseResponse) {
	reply.Store = "redis"
	// A server that cannot work says so here more clearly than in the error of a script.
	if err := redisconn.Verify(ctx, client, n.config.Store.Prefix); err != nil {
		reply.StoreError = err.Error()
		return
	}
	reply.EvictionPolicy = redisconn.EvictionPolicy(ctx, client)
	for def := range n.cluster.State().Registry.Definitions(math.MinInt32) {
		if def.SurvivesDisconnect && !def.Retired {
			reply.SurvivingRules++
		}
	}
	if reply.GetSurvivingRules() > 0 {
		reply.Persistence = redisconn.Persistence(ctx, client)
	}
}

// warnOfLostRedis warns a member that restarts without the player state that it had. It must
// run before the node claims the store.
func (n *Node) warnOfLostRedis(ctx context.Context) error {
	if n.cluster.ClusterID() == "" {
		return nil
	}
	if n.config.Redis.URL == "" {
		marker := filepath.Join(n.config.DataDir, redisMarker)
		if _, err := os.Stat(marker); err == nil {
			n.log.Warn("this node had a Redis, but has no --redis: it sees none of the cooldowns, marks and messages there, and keeps "+
				"new ones in memory; if that is intended, delete the marker file", "marker", marker)
		}
		return nil
	}
	owner, err := startingStore{n}.Owner(ctx)
	if err == nil && owner == "" {
		n.log.Warn("this is not the Redis that this node had, or it has lost its data: earlier cooldowns, marks and messages are " +
			"missing; check --redis, --redis-prefix and Redis's persistence")
	}
	return err
}

// rememberRedis leaves the marker for [Node.warnOfLostRedis].
func (n *Node) rememberRedis(context.Context) error {
	marker := filepath.Join(n.config.DataDir, redisMarker)
	_, err := os.Stat(marker)
	if n.config.Redis.URL == "" || !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := atomicfile.Write(marker, nil); err != nil {
		n.log.Warn("could not note in the data folder that this node uses Redis", "because", err)
	}
	return nil
}

// A startingStore is the store as Raft sees it. Until the node is ready, it waits for a Redis
// that has gone away again, where Raft would fail the start.
type startingStore struct{ node *Node }

func (s startingStore) Owner(ctx context.Context) (string, error) {
	return askStore(ctx, s.node, s.node.store.Owner)
}

func (s startingStore) SwapOwner(ctx context.Context, old, clusterID string) (string, error) {
	return askStore(ctx, s.node, func(ctx context.Context) (string, error) { return s.node.store.SwapOwner(ctx, old, clusterID) })
}

func (s startingStore) LeaveProbe(ctx context.Context) (string, error) {
	return askStore(ctx, s.node, s.node.store.LeaveProbe)
}

// HasProbe answers another node, which does its own waiting.
func (s startingStore) HasProbe(ctx context.Context, token string) (bool, error) {
	return s.node.store.HasProbe(ctx, token)
}

func askStore(ctx context.Context, n *Node, ask func(context.Context) (string, error)) (answer string, err error) {
	try := func(ctx context.Context) error {
		answer, err = ask(ctx)
		return err
	}
	isStarting := func(err error) bool { return !n.ready.Load() && redisconn.IsTemporary(err) }
	err = n.await(ctx, nil, backend{"Redis", try, isStarting})
	return answer, err
}
