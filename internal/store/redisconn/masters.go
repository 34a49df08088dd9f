package redisconn

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// forEachMaster calls visit for each master of a Redis Cluster concurrently, or once for
// any other client.
func forEachMaster(ctx context.Context, client redis.UniversalClient, visit func(context.Context, redis.UniversalClient) error) error {
	if cluster, ok := client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error { return visit(ctx, master) })
	}
	return visit(ctx, client)
}

// DeletePrefix deletes the keys of one --redis-prefix, which must hold no
// pattern characters.
func DeletePrefix(ctx context.Context, client redis.UniversalClient, prefix string) error {
	const batchSize = 1000
	return forEachMaster(ctx, client, func(ctx context.Context, master redis.UniversalClient) error {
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
