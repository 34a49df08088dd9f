package service

import (
	"sync"
	"sync/atomic"

	"github.com/shardwarden/shardwarden/api"
)

// Lifecycle says whether a node takes work. It is not ready until [Lifecycle.Open], and
// not after [Lifecycle.Drain].
type Lifecycle struct {
	node      string
	open      atomic.Bool
	draining  chan struct{}
	drainOnce sync.Once
	faults    faults
}

// NewLifecycle returns the Lifecycle of the node with that id.
func NewLifecycle(node string) *Lifecycle {
	return &Lifecycle{node: node, draining: make(chan struct{}), faults: faults{behind: make(chan struct{})}}
}

// Open is called once the node has caught up with the cluster.
func (l *Lifecycle) Open() { l.open.Store(true) }

// Drain makes the node unready, and ends all streams and long polls. Other requests are
// still answered.
func (l *Lifecycle) Drain() {
	l.drainOnce.Do(func() { close(l.draining) })
}

// Draining is closed by [Lifecycle.Drain].
func (l *Lifecycle) Draining() <-chan struct{} { return l.draining }

// CaughtUp returns nil if the node can answer requests.
func (l *Lifecycle) CaughtUp() error {
	if !l.open.Load() {
		return api.Errorf(api.CodeUnavailable, "node %s has not caught up with the cluster yet", l.node)
	}
	return l.faults.divergence()
}

// Ready returns nil if new work should come to this node.
func (l *Lifecycle) Ready() error {
	select {
	case <-l.draining:
		if err := l.faults.divergence(); err != nil {
			return err
		}
		return api.Errorf(api.CodeUnavailable, "node %s is shutting down", l.node)
	default:
		return l.CaughtUp()
	}
}
