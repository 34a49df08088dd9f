package connstate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

type storedShard struct {
	record string
	due    time.Duration
}

func (m *memory) sweep(_ context.Context, shard string, options sweepOptions) (sweepResult, error) {
	m.lock()
	subjects := slices.Collect(maps.Keys(m.rosters[shard]))
	m.mu.Unlock()
	var result sweepResult
	for chunk := range slices.Chunk(subjects, rosterChunk) {
		m.sweepChunk(shard, chunk, options, &result)
	}
	return result, nil
}

func (m *memory) sweepChunk(shard string, subjects []string, options sweepOptions, result *sweepResult) {
	m.lock()
	defer m.mu.Unlock()
	for _, subject := range subjects {
		p := m.rosters[shard][subject]
		if p == nil {
			continue
		}
		m.clearIfExpired(p)
		switch {
		case p.phase == vacant, options.renew && p.late:
		case options.renew:
			m.save(p)
		case options.covers(p.mission, p.since):
			result.cleared++
			if p.local {
				result.addRecall(subject, p.connection)
			}
			if options.timeout {
				m.clear(p)
			} else {
				m.rememberEnded(p, shard, p.connection)
				m.logOut(p)
			}
		}
	}
}

func (m *memory) sweepAll(ctx context.Context, options sweepOptions, swept sweptFunc) error {
	m.lock()
	shards := slices.Sorted(maps.Keys(m.rosters))
	m.mu.Unlock()
	for _, shard := range shards {
		result, sweepErr := m.sweep(ctx, shard, options)
		if err := cmp.Or(sweepErr, swept(map[string]sweepResult{shard: result})); err != nil {
			return err
		}
	}
	return nil
}

// lockAndTick locks, and advances the uptime as lua/shards.lua does.
func (m *memory) lockAndTick() {
	m.lock()
	if gap := m.now - m.visitedAt; m.visitedAt > 0 && gap <= m.config.outageAfter() {
		m.uptime += gap
	}
	m.visitedAt = m.now
}

func (m *memory) loadShard(_ context.Context, shard string) (string, clock, error) {
	m.lockAndTick()
	defer m.mu.Unlock()
	stored, _ := m.shards.Get(m.now, shard)
	now := clock{m.now, m.uptime}
	m.now++ // this time may become a cutoff, so all that follows must be later
	return stored.record, now, nil
}

func (m *memory) loadShards(_ context.Context, shards []string) (records []string, uptime time.Duration, _ error) {
	m.lockAndTick()
	defer m.mu.Unlock()
	for _, shard := range shards {
		stored, _ := m.shards.Get(m.now, shard)
		records = append(records, stored.record)
	}
	return records, m.uptime, nil
}

func (m *memory) swapShard(_ context.Context, shard, old, record string, due time.Duration) (bool, error) {
	m.lockAndTick()
	defer m.mu.Unlock()
	if stored, _ := m.shards.Get(m.now, shard); stored.record != old {
		return false, nil
	}
	m.shards.Put(shard, storedShard{record, due}, m.now+idleTTL)
	return true, nil
}

func (m *memory) dueShards(_ context.Context, ahead time.Duration, limit int) ([]string, error) {
	m.lockAndTick()
	defer m.mu.Unlock()
	dueAt := map[string]time.Duration{}
	for shard, stored := range m.shards.All(m.now) {
		if stored.due != 0 && stored.due <= m.uptime+ahead {
			dueAt[shard] = stored.due
		}
	}
	shards := slices.SortedFunc(maps.Keys(dueAt), func(a, b string) int {
		return cmp.Or(cmp.Compare(dueAt[a], dueAt[b]), cmp.Compare(a, b))
	})
	return shards[:min(len(shards), limit)], nil
}

func (m *memory) swapValue(_ context.Context, name, old, value string, ttl time.Duration) (string, error) {
	m.lock()
	defer m.mu.Unlock()
	if stored, _ := m.values.Get(m.now, name); stored != old || value == old {
		return stored, nil
	}
	expires := noCutoff
	if ttl > 0 {
		expires = m.now + ttl
	}
	m.values.Put(name, value, expires)
	return value, nil
}
