package node

import (
	"context"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/store/history"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
)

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
	n.evictionPolicy = func(ctx context.Context) (string, error) { return redisconn.EvictionPolicy(ctx, client), nil }
	policy := redisconn.EvictionPolicy(ctx, client)
	if policy != "" && policy != "noeviction" {
		n.log.Warn("when Redis is full it will drop open intervals and marks; set maxmemory-policy to noeviction", "policy", policy)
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
