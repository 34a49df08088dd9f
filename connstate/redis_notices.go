package connstate

import (
	"context"
	"slices"
	"strconv"
)

func (r *redisBackend) changeNotices(ctx context.Context, operation, shard string, notices []string) ([]string, error) {
	args := []any{operation}
	for _, notice := range notices {
		args = append(args, notice)
	}
	return r.inShardsSlot(ctx, noticesScript, "n:"+shard, args...)
}

func (r *redisBackend) addNotices(ctx context.Context, shard string, notices []string) (int, error) {
	reply, err := r.changeNotices(ctx, "add", shard, notices)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(reply[0])
}

func (r *redisBackend) removeNotices(ctx context.Context, shard string, notices []string) error {
	_, err := r.changeNotices(ctx, "remove", shard, notices)
	return err
}

func (r *redisBackend) readNotices(ctx context.Context, shard string, after int64, limit int) ([]storedNotice, error) {
	reply, err := r.inShardsSlot(ctx, noticesScript, "n:"+shard, "read", after, limit)
	if err != nil {
		return nil, err
	}
	var notices []storedNotice
	for pair := range slices.Chunk(reply, 2) {
		position, err := strconv.ParseFloat(pair[1], 64)
		if err != nil {
			return nil, err
		}
		notices = append(notices, storedNotice{text: pair[0], position: int64(position)})
	}
	return notices, nil
}
