package connstate

import "context"

// changeNotices returns how many notices were added.
func (r *redisBackend) changeNotices(ctx context.Context, operation, shard string, notices []string) (int, error) {
	args := []any{operation}
	for _, notice := range notices {
		args = append(args, notice)
	}
	reply, err := r.inShardsSlot(ctx, noticesScript, "n:"+shard, args...)
	return reply.Int(), err
}

func (r *redisBackend) addNotices(ctx context.Context, shard string, notices []string) (int, error) {
	return r.changeNotices(ctx, "add", shard, notices)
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
	for reply.Len() > 0 {
		notices = append(notices, storedNotice{text: reply.Text(), position: reply.Int64()})
	}
	return notices, reply.Err()
}
