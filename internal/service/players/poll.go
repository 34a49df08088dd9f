package players

import (
	"context"
	"time"
)

// noticePoll is the most that a lost wake-up delays a recall or a lift.
const noticePoll = 500 * time.Millisecond

// pollNotices makes up for lost wake-ups until ctx ends. It asks the store about all waiting
// syncs at once, so that an idle one costs it next to nothing.
func (s *Service) pollNotices(ctx context.Context) {
	ticker := time.NewTicker(noticePoll)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.wakeSyncsWithNotices(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) wakeSyncsWithNotices(ctx context.Context) {
	shards := s.syncs.Names()
	toWake, err := s.config.Store.WithNotices(ctx, shards)
	if err != nil {
		// Each sync then asks by itself, and tells its shard if the store is down.
		toWake = shards
	}
	s.syncs.Wake(toWake)
}
