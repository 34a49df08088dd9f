package catalog

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
)

// emptyCluster has an empty registry, and is always current.
type emptyCluster struct{ Cluster }

func (emptyCluster) State() *fsm.State { return fsm.New(nil).State() }

func (emptyCluster) CatchUp(context.Context) bool { return true }

func TestSearchesTakeTurns(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := New(Config{Cluster: emptyCluster{}})
		search := func() error {
			_, err := s.SearchRPCs(t.Context(), &api.SearchRPCsRequest{})
			return err
		}
		// This stands for a search that goes on.
		if !s.searches.TryAcquire(1) {
			t.Fatal("there is no room for a first search")
		}
		if err := search(); err == nil || api.AsError(err).GetCode() != api.CodeUnavailable {
			t.Fatalf("a search beside one that goes on got %v, want unavailable", err)
		}
		time.AfterFunc(maxSearchWait/2, func() { s.searches.Release(1) })
		if err := search(); err != nil {
			t.Fatalf("a search that waited for another: %v", err)
		}
		if err := search(); err != nil {
			t.Fatalf("a search after the others have ended: %v", err)
		}
	})
}

func TestDiffsTakeTurns(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := New(Config{Cluster: emptyCluster{}})
		if !s.diffs.TryAcquire(1) {
			t.Fatal("there is no room for a first diff")
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := s.Diff(ctx, &api.DiffRequest{}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a diff beside one that goes on got %v, want it to wait", err)
		}
	})
}
