package redisconn

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// forEachMaster calls visit for each master of a Redis Cluster concurrently, or once for
// any other client.
func forEachMaster(ctx context.Context, client redis.UniversalClient, visit func(context.Context, redis.Cmdable) error) error {
	if cluster, ok := client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error { return visit(ctx, master) })
	}
	return visit(ctx, client)
}

// EvictionPolicy returns "noeviction" if every master has that policy, and
// otherwise one of the other policies.
func EvictionPolicy(ctx context.Context, client redis.UniversalClient) (string, error) {
	var policy atomic.Pointer[string]
	policy.Store(new("noeviction"))
	err := forEachMaster(ctx, client, func(ctx context.Context, master redis.Cmdable) error {
		info, err := master.Info(ctx, "memory").Result()
		_, rest, _ := strings.Cut(info, "maxmemory_policy:")
		if found, _, _ := strings.Cut(rest, "\r"); found != "" && found != "noeviction" {
			policy.Store(&found)
		}
		return err
	})
	return *policy.Load(), err
}

// DeletePrefix deletes the keys of one --redis-prefix, which must hold no
// pattern characters.
func DeletePrefix(ctx context.Context, client redis.UniversalClient, prefix string) error {
	const batchSize = 1000
	return forEachMaster(ctx, client, func(ctx context.Context, master redis.Cmdable) error {
		keys := master.Scan(ctx, 0, prefix+":*", batchSize).Iterator()
		deletions := master.Pipeline()
		for key := range keys.Vals(ctx) {
			deletions.Unlink(ctx, key)
			if deletions.Len() == batchSize {
				if _, err := deletions.Exec(ctx); err != nil {
					return err
				}
			}
		}
		if _, err := deletions.Exec(ctx); err != nil {
			return err
		}
		return keys.Err()
	})
}
