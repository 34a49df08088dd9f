package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/internal/shared/tally"
)

// These are mirrored in the Lua.
const (
	maxPeriods = 100
	maxFields  = 1024
)

var (
	steps       = [...]time.Duration{5 * time.Second, time.Minute, 15 * time.Minute}
	rankedSteps = [...]time.Duration{time.Minute, 15 * time.Minute}
)

// MaxWindow is the furthest that counts reach back.
const MaxWindow = 24 * time.Hour

type period struct{ step, start time.Duration }

// Traffic is the counts of all verdicts in a window.
type Traffic struct {
	Since, Now time.Time
	Step       time.Duration
	// Steps starts at Since.
	Steps []map[tally.Verdict]int64
	// Dropped counts the refusals that are in no player's history.
	Dropped int64
}

// Leader is a player who was refused often.
type Leader struct {
	Identity string
	Refused  int64
}

// periods covers a window with the finest step that needs at most 60 periods, or else the coarsest.
func (s *Store) periods(now, window time.Duration, choices []time.Duration) (periods []period) {
	const few = 60
	window = min(window, s.config.Retention, MaxWindow)
	step := choices[len(choices)-1]
	if i := slices.IndexFunc(choices, func(step time.Duration) bool { return window <= few*step }); i >= 0 {
		step = choices[i]
	}
	for start := (now - window).Truncate(step); start <= now; start += step {
		periods = append(periods, period{step, start})
	}
	return periods
}

// Traffic looks back over window, as far as the history goes.
func (s *Store) Traffic(ctx context.Context, window time.Duration) (Traffic, error) {
	now, err := s.backend.now(ctx)
	if err != nil {
		return Traffic{}, err
	}
	return s.traffic(ctx, now, s.periods(now, window, steps[:]))
}

func (s *Store) traffic(ctx context.Context, now time.Duration, periods []period) (Traffic, error) {
	counts, err := s.backend.counts(ctx, periods)
	traffic := Traffic{Since: toTime(periods[0].start), Now: toTime(now), Step: periods[0].step}
	for _, fields := range counts {
		verdicts := make(map[tally.Verdict]int64, len(fields))
		for field, count := range fields {
			if verdict, _ := parseField(field); field != droppedField {
				verdicts[verdict] += count
			}
		}
		traffic.Steps = append(traffic.Steps, verdicts)
		traffic.Dropped += fields[droppedField]
	}
	return traffic, err
}

// Top returns who was refused most in a window, and the traffic of just that time.
// A player's count leaves out any step in which hundreds of others were refused more.
func (s *Store) Top(ctx context.Context, window time.Duration, limit int) ([]Leader, Traffic, error) {
	now, err := s.backend.now(ctx)
	if err != nil {
		return nil, Traffic{}, err
	}
	periods := s.periods(now, window, rankedSteps[:])
	sums, err := s.backend.leaders(ctx, periods, limit)
	if err != nil {
		return nil, Traffic{}, err
	}
	var leaders []Leader
	for identity, refused := range sums {
		leaders = append(leaders, Leader{identity, refused})
	}
	slices.SortFunc(leaders, func(a, b Leader) int {
		return cmp.Or(cmp.Compare(b.Refused, a.Refused), cmp.Compare(a.Identity, b.Identity))
	})
	traffic, err := s.traffic(ctx, now, periods)
	return leaders[:min(len(leaders), limit)], traffic, err
}
