package service

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardwarden/shardwarden/api"
)

func TestSearchesTakeTurns(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		turn := make(searchTurn, 1)
		if err := turn.take(t.Context()); err != nil {
			t.Fatalf("the first search: %v", err)
		}
		if err := turn.take(t.Context()); err == nil || api.AsError(err).GetCode() != api.CodeUnavailable {
			t.Fatalf("a search beside one that goes on got %v, want unavailable", err)
		}
		time.AfterFunc(maxSearchWait/2, turn.release)
		if err := turn.take(t.Context()); err != nil {
			t.Fatalf("a search after one that ends: %v", err)
		}
	})
}
