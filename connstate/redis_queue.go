package connstate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

const (
	// With two round trips at once, Redis works on one while the node prepares the next.
	tripsPerQueue = 2
	// stepsPerTrip bounds how long one round trip keeps Redis from checks.
	stepsPerTrip   = 128
	maxQueuedSteps = 32768
	// replyGrace lets a round trip that fails at the deadline say why.
	replyGrace = 50 * time.Millisecond
)

var errQueueFull = errors.New("too many requests are waiting for it")

// A step is one caller's work for Redis, and then its reply.
type step struct {
	script *luarun.Script
	// base starts the keys of a slot, and key is the one that the step is about.
	base, key string
	args      []any

	deadline time.Time
	done     chan struct{}
	reply    []any
	err      error
}

// A stepQueue joins the steps of all callers that wait at the same moment into one round
// trip. There is no timer: a lone step leaves at once, and those that arrive during its
// round trip share the next.
type stepQueue struct {
	mu      sync.Mutex
	waiting []*step
	trips   int
}

// add reports whether the caller must start a round trip.
func (q *stepQueue) add(s *step) (start bool, _ error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) >= maxQueuedSteps {
		return false, errQueueFull
	}
	q.waiting = append(q.waiting, s)
	if q.trips == tripsPerQueue {
		return false, nil
	}
	q.trips++
	return true, nil
}

// next returns the steps of a round trip. If there are none, the caller's trips are over.
func (q *stepQueue) next() []*step {
	q.mu.Lock()
	defer q.mu.Unlock()
	// The callers of steps that are past their deadline have given up.
	now := time.Now()
	for len(q.waiting) > 0 && !now.Before(q.waiting[0].deadline) {
		q.waiting = q.waiting[1:]
	}
	if len(q.waiting) == 0 {
		q.waiting = nil
		q.trips--
		return nil
	}
	count := min(len(q.waiting), stepsPerTrip)
	steps := slices.Clone(q.waiting[:count])
	q.waiting = q.waiting[count:]
	return steps
}

// do runs a step in its turn, and waits for the reply until the timeout.
func (r *redisBackend) do(ctx context.Context, queue *stepQueue, s *step) ([]any, error) {
	s.deadline = time.Now().Add(r.config.Timeout)
	s.done = make(chan struct{})
	start, err := queue.add(s)
	if err != nil {
		return nil, err
	}
	if start {
		go r.drain(queue)
	}
	timeout := time.NewTimer(r.config.Timeout + replyGrace)
	defer timeout.Stop()
	select {
	case <-s.done:
		return s.reply, s.err
	case <-timeout.C:
		return nil, fmt.Errorf("no answer within %v", r.config.Timeout)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r *redisBackend) drain(queue *stepQueue) {
	for steps := queue.next(); steps != nil; steps = queue.next() {
		r.sendSteps(steps)
	}
}

// A stepRun is one run of a script, and the steps that it carries out.
type stepRun struct {
	luarun.Invocation
	steps []*step
}

// sendSteps makes one round trip.
func (r *redisBackend) sendSteps(steps []*step) {
	runs := r.groupSteps(steps)
	invocations := make([]*luarun.Invocation, len(runs))
	for i, run := range runs {
		invocations[i] = &run.Invocation
	}
	ctx, cancel := context.WithDeadline(context.Background(), steps[len(steps)-1].deadline)
	defer cancel()
	r.Run(ctx, invocations...)
	for _, run := range runs {
		run.answer()
	}
}

// groupSteps puts steps on identities together: one Redis takes all in one script, and
// a Cluster needs one for each slot. Any other step is a run of its own.
func (r *redisBackend) groupSteps(steps []*step) []*stepRun {
	var runs []*stepRun
	bySlot := map[string]*stepRun{}
	for _, s := range steps {
		if s.script != playersScript {
			alone := luarun.Invocation{Script: s.script, Keys: []string{s.base, s.key}, Args: s.args}
			runs = append(runs, &stepRun{alone, []*step{s}})
			continue
		}
		slot := ""
		if r.cluster != nil {
			slot = s.base
		}
		run := bySlot[slot]
		if run == nil {
			settings := []any{r.config.TransferWindow.Microseconds(), r.config.HandoverWait.Microseconds(), r.config.debtLife().Microseconds()}
			run = &stepRun{Invocation: luarun.Invocation{Script: playersScript, Keys: []string{s.base}, Args: settings}}
			bySlot[slot] = run
			runs = append(runs, run)
		}
		run.steps = append(run.steps, s)
		run.Keys = append(run.Keys, s.key)
		run.Args = append(run.Args, len(s.args))
		run.Args = append(run.Args, s.args...)
	}
	return runs
}

func (run *stepRun) answer() {
	replies, err := run.Reply.Slice()
	for i, s := range run.steps {
		s.reply, s.err = replies, err
		if run.Script == playersScript {
			s.reply = listAt(replies, i)
		}
		close(s.done)
	}
}
