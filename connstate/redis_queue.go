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
	// maxSenders bounds a queue's round trips in flight. With two, Redis works on one
	// while the node prepares the next.
	maxSenders = 2
	// stepsPerTrip bounds how long one round trip keeps Redis from checks.
	stepsPerTrip   = 128
	maxQueuedSteps = 32768
	// replyGrace gives a round trip that fails at its deadline the time to report the cause.
	replyGrace = 50 * time.Millisecond
)

var errQueueFull = errors.New("too many requests are waiting for it")

// A step is one caller's work on one key.
type step struct {
	script *luarun.Script // only in the queue of shards
	bucket int            // only in the queues of players
	key    string
	args   []any

	deadline time.Time
	done     chan struct{}
	reply    luarun.Reply
}

// A stepQueue joins the steps of all waiting callers into one round trip, first come,
// first served. There is no timer: a lone step is sent at once, and those that arrive
// during its round trip share the next.
type stepQueue struct {
	mu      sync.Mutex
	waiting []*step
	senders int
}

// add reports whether the caller must start a sender.
func (q *stepQueue) add(s *step) (startSender bool, _ error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) >= maxQueuedSteps {
		return false, errQueueFull
	}
	q.waiting = append(q.waiting, s)
	if q.senders == maxSenders {
		return false, nil
	}
	q.senders++
	return true, nil
}

// next returns the steps of a round trip. If there are none, the sender must stop.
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
		q.senders--
		return nil
	}
	count := min(len(q.waiting), stepsPerTrip)
	steps := slices.Clone(q.waiting[:count])
	q.waiting = q.waiting[count:]
	return steps
}

// do queues a step, and waits for its reply until the timeout.
func (r *redisBackend) do(ctx context.Context, queue *stepQueue, s *step) (luarun.Reply, error) {
	s.deadline = time.Now().Add(r.config.Timeout)
	s.done = make(chan struct{})
	startSender, err := queue.add(s)
	if err != nil {
		return luarun.Reply{}, err
	}
	if startSender {
		go r.sendAll(queue) //nolint:gosec // a round trip serves many callers, so it must outlive this one's context
	}
	timeout := time.NewTimer(r.config.Timeout + replyGrace)
	defer timeout.Stop()
	select {
	case <-s.done:
		return s.reply, s.reply.Err()
	case <-timeout.C:
		return luarun.Reply{}, fmt.Errorf("no answer within %v", r.config.Timeout)
	case <-ctx.Done():
		return luarun.Reply{}, ctx.Err()
	}
}

func (r *redisBackend) sendAll(queue *stepQueue) {
	for {
		steps := queue.next()
		if steps == nil {
			return
		}
		ctx, cancel := context.WithDeadline(context.Background(), steps[len(steps)-1].deadline)
		if queue == &r.shardQueue {
			r.sendShardSteps(ctx, steps)
		} else {
			r.sendPlayerSteps(ctx, steps)
		}
		cancel()
		for _, s := range steps {
			close(s.done)
		}
	}
}

// sendShardSteps runs each step's own script.
func (r *redisBackend) sendShardSteps(ctx context.Context, steps []*step) {
	runs := make([]*luarun.Invocation, len(steps))
	for i, s := range steps {
		runs[i] = &luarun.Invocation{Script: s.script, Keys: []string{r.keys.Shards, s.key}, Args: s.args}
	}
	r.Run(ctx, runs...)
	for i, s := range steps {
		s.reply = runs[i].Reply()
	}
}

// sendPlayerSteps joins steps into as few runs of lua/players.lua as it can.
func (r *redisBackend) sendPlayerSteps(ctx context.Context, steps []*step) {
	runs := r.Split(playersScript, &r.keys.Players, len(steps), stepsPerTrip, func(i int) (int, string) {
		return steps[i].bucket, steps[i].key
	})
	for _, run := range runs {
		run.Args = []any{r.config.TransferWindow.Microseconds(), r.config.HandoverWait.Microseconds(), r.config.owingTTL().Microseconds()}
		for _, i := range run.Items {
			run.Args = append(run.Args, len(steps[i].args))
			run.Args = append(run.Args, steps[i].args...)
		}
	}
	r.RunDirect(ctx, runs...)
	for _, run := range runs {
		replies := run.Reply()
		for _, i := range run.Items {
			steps[i].reply = replies.List()
		}
	}
}
