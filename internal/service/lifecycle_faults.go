package service

import (
	"sync"
	"sync/atomic"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/cluster"
)

// faults is what a Lifecycle knows of the problems of the node's replica. They differ in
// what the node may still do:
//
//	a full disk   everything. It only fails its probes, since all nodes may share the disk
//	behind        everything but hand out its registry, since another node has a newer one
//	diverged      nothing but describe itself
type faults struct {
	// diverged is read by every request.
	diverged atomic.Pointer[string]

	mu       sync.Mutex
	problems cluster.Problems
	// behind is closed while problems.Behind is set.
	behind chan struct{}
}

// SetProblems tells the Lifecycle what is wrong with the node at present.
func (l *Lifecycle) SetProblems(problems cluster.Problems) {
	if problems.Diverged != "" {
		l.faults.diverged.Store(&problems.Diverged)
		l.Drain()
	}
	l.faults.mu.Lock()
	defer l.faults.mu.Unlock()
	wasBehind := l.faults.problems.Behind != ""
	l.faults.problems = problems
	switch {
	case problems.Behind != "" && !wasBehind:
		close(l.faults.behind)
	case problems.Behind == "" && wasBehind:
		l.faults.behind = make(chan struct{})
	}
}

// Healthy is the answer to a readiness probe. It is stricter than [Lifecycle.Ready].
func (l *Lifecycle) Healthy() error {
	l.faults.mu.Lock()
	defer l.faults.mu.Unlock()
	if problem := l.faults.problems.Unready(); problem != "" {
		return api.Errorf(api.CodeUnavailable, "%s", problem)
	}
	return l.Ready()
}

// Behind returns a channel that is closed once the node is stuck behind another.
func (l *Lifecycle) Behind() <-chan struct{} {
	l.faults.mu.Lock()
	defer l.faults.mu.Unlock()
	return l.faults.behind
}

// Following returns [BehindError] while the node is stuck behind another. A shard that copied
// its registry would call the newer RPCs unregistered, so it is sent to that other node.
func (l *Lifecycle) Following() error {
	select {
	case <-l.Behind():
		return BehindError()
	default:
		return nil
	}
}

func (f *faults) divergence() error {
	if problem := f.diverged.Load(); problem != nil {
		return api.Errorf(api.CodeUnavailable, "%s", *problem)
	}
	return nil
}
