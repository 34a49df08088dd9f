package connstate

import (
	"context"
	"crypto/rand"
	"time"
)

const probeTTL = 30 * time.Second

// Owner returns the id of the cluster that this store belongs to, or "".
func (s *Store) Owner(ctx context.Context) (string, error) {
	return s.backend.swapValue(ctx, "cluster", "", "", 0)
}

// SwapOwner records clusterID if the owner is old, and returns the owner.
func (s *Store) SwapOwner(ctx context.Context, old, clusterID string) (string, error) {
	return s.backend.swapValue(ctx, "cluster", old, clusterID, 0)
}

// LeaveProbe writes a short-lived token. A node that finds it with
// [Store.HasProbe] uses the same store.
func (s *Store) LeaveProbe(ctx context.Context) (string, error) {
	token := rand.Text()
	_, err := s.backend.swapValue(ctx, "probe:"+token, "", "1", probeTTL)
	return token, err
}

// HasProbe reports whether token was left in this store.
func (s *Store) HasProbe(ctx context.Context, token string) (bool, error) {
	value, err := s.backend.swapValue(ctx, "probe:"+token, "", "", 0)
	return value != "", err
}
