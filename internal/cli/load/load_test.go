package load_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardwarden/shardwarden/internal/cli/load"
)

// taking accepts the first key of each request after the given time.
func taking(latency time.Duration) load.Checker {
	return func(context.Context, []load.Key) (int, error) {
		time.Sleep(latency)
		return 1, nil
	}
}

func near(got, wanted time.Duration) bool { return (got - wanted).Abs() <= wanted/50 }

func TestClosedLoopKeepsEveryCallerBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reports int
		plan := load.Plan{Callers: 3, Batch: 4, Players: 10, Targets: 2, Length: 2500 * time.Millisecond, Progress: func(load.Result) { reports++ }}
		result := plan.Run(t.Context(), taking(10*time.Millisecond))
		if result.PerSecond() != 1200 || result.AcceptedShare() != 0.25 || !near(result.P999, 10*time.Millisecond) || reports != 2 {
			t.Errorf("got %+v, with %d reports", result, reports)
		}
	})
}

func TestFixedRateSendsThatMany(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		result := load.Plan{Callers: 100, Batch: 2, Players: 10, Targets: 2, Rate: 3000, Length: time.Second}.Run(t.Context(), taking(20*time.Millisecond))
		if result.Judged != 3000 || result.Skipped != 0 || !near(result.P99, 20*time.Millisecond) {
			t.Errorf("got %+v", result)
		}
	})
}

func TestFixedRateCountsTheWaitForACaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// A quarter of the rate can be served, until a second after the end.
		result := load.Plan{Callers: 1, Players: 10, Targets: 2, Rate: 400, Length: time.Second}.Run(t.Context(), taking(10*time.Millisecond))
		if result.Judged != 200 || result.Skipped != 200 || !near(result.P50, 755*time.Millisecond) {
			t.Errorf("got %+v", result)
		}
	})
}

func TestSlowRateLastsItsLength(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan := load.Plan{Callers: 1, Players: 1, Targets: 1, Rate: 1, Length: 10 * time.Second}
		if result := plan.Run(t.Context(), taking(time.Millisecond)); result.PerSecond() != 1 || !plan.Held(result) {
			t.Errorf("got %+v", result)
		}
	})
}

func TestRateIsNotHeldByCatchingUpAfterTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan := load.Plan{Callers: 1, Players: 1, Targets: 1, Rate: 105, Length: 10 * time.Second}
		if result := plan.Run(t.Context(), taking(10*time.Millisecond)); result.Skipped > 0 || plan.Held(result) {
			t.Errorf("got %+v", result)
		}
	})
}

func TestFailuresAreCountedApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int32
		down := errors.New("down")
		result := load.Plan{Callers: 1, Players: 1, Targets: 1, Length: 110 * time.Millisecond}.Run(t.Context(), func(ctx context.Context, keys []load.Key) (int, error) {
			if asked.Add(1)%2 == 0 {
				time.Sleep(time.Millisecond)
				return 0, down
			}
			return taking(10*time.Millisecond)(ctx, keys)
		})
		if result.Judged != 10 || result.Failed != 10 || !errors.Is(result.FirstFailure, down) || !near(result.P50, 10*time.Millisecond) || !near(result.FailedP99, time.Millisecond) {
			t.Errorf("got %+v", result)
		}
	})
}
