// Package insight answers what has happened, and to whom: one player's state and past, who is
// refused most, the traffic over time, the latest activity, and the shards. It only reads.
package insight

import (
	"golang.org/x/sync/semaphore"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/store/history"
)

// Config gives a Service its parts.
type Config struct {
	// Node is this node's id.
	Node      string
	Replica   service.Replica
	Store     *connstate.Store
	History   *history.Store
	Recorder  *history.Recorder
	Lifecycle *service.Lifecycle
	Failures  *service.Failures
}

// Service has the use cases that explain.
type Service struct {
	config Config
	tails  *semaphore.Weighted
}

// New returns a Service.
func New(config Config) *Service {
	return &Service{config: config, tails: semaphore.NewWeighted(maxTails)}
}

// requireHistory fails on a node that keeps none.
func (s *Service) requireHistory() error {
	if s.config.History.Retention() <= 0 {
		return api.Errorf(api.CodeNotFound, "node %s keeps no history: its --history-retention is 0", s.config.Node)
	}
	return nil
}

func (s *Service) historyError(err error) error {
	return s.config.Failures.StoreError("history", err)
}
