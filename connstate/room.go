package connstate

import (
	"context"
	"errors"

	"github.com/shardwarden/shardwarden/internal/store/keyspace"
	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

// Full returns the error that checks and connects get if any part of the store is known to be
// out of memory. Otherwise it returns nil, even if the store does not answer.
//
// A full store still takes all that frees memory, and heartbeats. So nothing else shows it on
// a node that has no calls to judge.
func (s *Store) Full(ctx context.Context) error {
	return s.backend.full(ctx)
}

func (*memory) full(context.Context) error { return nil }

func (r *redisBackend) full(ctx context.Context) error {
	runs := r.Split(roomScript, &r.keys.Players, keyspace.Buckets, keyspace.Buckets, func(bucket int) (int, string) {
		return bucket, r.keys.Players[bucket]
	})
	r.Run(ctx, runs...)
	for _, run := range runs {
		if err := run.Result.Err(); errors.Is(err, luarun.ErrFull) {
			return err
		}
	}
	return nil
}
