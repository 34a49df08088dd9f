package retry_test

import (
	"slices"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/client/internal/retry"
)

func TestDelaysDoubleToTheLimitAndStartOverAfterReset(t *testing.T) {
	for initial, limitsMS := range map[time.Duration][]time.Duration{
		0:                     {10, 20, 40, 80, 160, 250, 250},
		50 * time.Millisecond: {50, 100, 200, 250},
	} {
		backoff := retry.Backoff{Initial: initial}
		for range 2 {
			for _, ms := range limitsMS {
				limit := ms * time.Millisecond
				delay := backoff.Next()
				if delay > limit || delay < limit*3/4 {
					t.Errorf("from %v: got %v, want up to a quarter below %v", initial, delay, limit)
				}
			}
			backoff.Reset()
		}
	}
}

func TestClientsDoNotRetryInStep(t *testing.T) {
	delays := map[time.Duration]bool{}
	for range 100 {
		delays[new(retry.Backoff).Next()] = true
	}
	if len(delays) < 50 {
		t.Errorf("100 clients chose %d different delays", len(delays))
	}
}

func TestAProblemIsNewWhenItChangesOrComesBack(t *testing.T) {
	var problem retry.Problem
	got := []bool{problem.IsNew("a"), problem.IsNew("a"), problem.IsNew("b")}
	problem.Clear()
	got = append(got, problem.IsNew("b"))
	if !slices.Equal(got, []bool{true, false, true, true}) {
		t.Errorf("got %v", got)
	}
}
