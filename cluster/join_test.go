package cluster

import (
	"context"
	"sync/atomic"
	"testing"
	"time"
)

// A forgetfulStore loses its first probes, as a Redis does that fails over just then.
type forgetfulStore struct {
	Store
	probes atomic.Int32
}

func (s *forgetfulStore) LeaveProbe(ctx context.Context) (string, error) {
	if s.probes.Add(1) <= 2 {
		return "lost", nil
	}
	return s.Store.LeaveProbe(ctx)
}

func TestANodeStartsThoughTheStoreLosesItsProbe(t *testing.T) {
	t.Parallel()
	first, _, third := startThreeNodes(t, 300*time.Millisecond)
	for _, dataDir := range []string{third.nodeConfig.DataDir, t.TempDir()} { // a restart, and a join
		third.stop()
		third.nodeConfig.DataDir = dataDir
		third.nodeConfig.Store = &forgetfulStore{Store: first.nodeConfig.Store}
		awaitReady := third.boot()
		awaitReady()
	}
}

// An emptiedStore loses its owner right after that was read.
type emptiedStore struct{ Store }

func (s emptiedStore) Owner(ctx context.Context) (string, error) {
	owner, err := s.Store.Owner(ctx)
	if err == nil {
		_, err = s.SwapOwner(ctx, owner, "")
	}
	return owner, err
}

func TestANodeRestartsThoughTheStoreIsEmptiedMeanwhile(t *testing.T) {
	t.Parallel()
	first, _, third := startThreeNodes(t, 300*time.Millisecond)
	third.stop()
	third.nodeConfig.Store = emptiedStore{first.nodeConfig.Store}
	awaitReady := third.boot()
	awaitReady()
}
