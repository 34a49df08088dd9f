package connstate

import (
	"cmp"
	"context"
	"slices"
)

func (m *memory) addNotices(_ context.Context, shard string, notices []string) (added int, _ error) {
	m.lock()
	defer m.mu.Unlock()
	positions, exists := m.notices.Get(m.now, shard)
	if !exists {
		positions = map[string]int64{}
	}
	for _, notice := range notices {
		if positions[notice] == 0 {
			m.lastNotice = max(m.lastNotice, m.now.Microseconds()) + 1
			positions[notice] = m.lastNotice
			added++
		}
	}
	if surplus := len(positions) - maxNotices; surplus > 0 {
		for _, oldest := range noticesAfter(positions, 0)[:surplus] {
			delete(positions, oldest.text)
		}
	}
	m.notices.Put(shard, positions, m.now+idleTTL)
	return added, nil
}

func (m *memory) removeNotices(_ context.Context, shard string, notices []string) error {
	m.lock()
	defer m.mu.Unlock()
	positions, _ := m.notices.Get(m.now, shard)
	for _, notice := range notices {
		delete(positions, notice)
	}
	if len(positions) == 0 {
		m.notices.Delete(shard)
	}
	return nil
}

func (m *memory) readNotices(_ context.Context, shard string, after int64, limit int) ([]storedNotice, error) {
	m.lock()
	defer m.mu.Unlock()
	positions, _ := m.notices.Get(m.now, shard)
	notices := noticesAfter(positions, after)
	return notices[:min(len(notices), limit)], nil
}

func noticesAfter(positions map[string]int64, after int64) []storedNotice {
	var notices []storedNotice
	for text, position := range positions {
		if position > after {
			notices = append(notices, storedNotice{text, position})
		}
	}
	slices.SortFunc(notices, func(a, b storedNotice) int { return cmp.Compare(a.position, b.position) })
	return notices
}

func (m *memory) withNotices(_ context.Context, shards []string) (found []string, _ error) {
	m.lock()
	defer m.mu.Unlock()
	for _, shard := range shards {
		if _, exists := m.notices.Get(m.now, shard); exists {
			found = append(found, shard)
		}
	}
	return found, nil
}
