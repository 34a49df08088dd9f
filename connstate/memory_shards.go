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

func (m *memory) sweep(_ context.Context, shard string, visit visit) (swept, error) {
	m.lock()
	subjects := slices.Collect(maps.Keys(m.rosters[shard]))
	m.mu.Unlock()
	var done swept
	for chunk := range slices.Chunk(subjects, rosterChunk) {
		m.sweepChunk(shard, chunk, visit, &done)
	}
	return done, nil
}

func (m *memory) sweepChunk(shard string, subjects []string, visit visit, done *swept) {
	m.lock()
	defer m.mu.Unlock()
	for _, subject := range subjects {
		p := m.rosters[shard][subject]
		if p == nil {
			continue
		}
		m.settle(p)
		switch {
		case p.phase == vacant, visit.renew && p.late:
		case visit.renew:
			m.save(p)
		case visit.covers(p.mission, p.since):
			done.cleared++
			if p.local {
				done.addLocal(subject, p.connection)
			}
			if visit.timeout {
				m.clear(p)
			} else {
				m.rememberEnded(p, shard, p.connection)
				m.logOut(p)
			}
		}
	}
}

func (m *memory) holders(context.Context) ([]string, error) {
	m.lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.rosters)), nil
}

// visitShards locks, and advances the uptime as lua/shards.lua does.
func (m *memory) visitShards() {
	m.lock()
	if gap := m.now - m.visitedAt; m.visitedAt > 0 && gap <= m.config.outageAfter() {
		m.uptime += gap
	}
	m.visitedAt = m.now
}

func (m *memory) loadShard(_ context.Context, shard string) (string, clock, error) {
	m.visitShards()
	defer m.mu.Unlock()
	stored, _ := m.shards.get(m.now, shard)
	now := clock{m.now, m.uptime}
	m.now++ // this time may become a cutoff, so all that follows must be later
	return stored.record, now, nil
}

func (m *memory) swapShard(_ context.Context, shard, old, record string, due time.Duration) (bool, error) {
	m.visitShards()
	defer m.mu.Unlock()
	if stored, _ := m.shards.get(m.now, shard); stored.record != old {
		return false, nil
	}
	m.shards.put(shard, storedShard{record, due}, m.now+forgetAfter)
	return true, nil
}

func (m *memory) dueShards(_ context.Context, ahead time.Duration, limit int) ([]string, error) {
	m.visitShards()
	defer m.mu.Unlock()
	var due []string
	for shard, entry := range m.shards {
		if entry.value.due != 0 && entry.value.due <= m.uptime+ahead {
			due = append(due, shard)
		}
	}
	slices.SortFunc(due, func(a, b string) int {
		return cmp.Or(cmp.Compare(m.shards[a].value.due, m.shards[b].value.due), cmp.Compare(a, b))
	})
	return due[:min(len(due), limit)], nil
}

func (m *memory) swapNote(_ context.Context, name, old, value string, life time.Duration) (string, error) {
	m.lock()
	defer m.mu.Unlock()
	if stored, _ := m.notes.get(m.now, name); stored != old || value == old {
		return stored, nil
	}
	ends := noCutoff
	if life > 0 {
		ends = m.now + life
	}
	m.notes.put(name, value, ends)
	return value, nil
}
