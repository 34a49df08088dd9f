package connstate

import (
	"context"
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

// memoryEffect says whether a step may need more memory. A full Redis refuses a script as a
// whole, so the two kinds never share one.
type memoryEffect int

const (
	grows memoryEffect = iota
	// frees is for a step that adds at most a receipt, or what a player takes along in a transfer.
	frees
)

// A step is one caller's work on one identity.
type step struct {
	shard  string
	bucket int
	key    string
	args   []any

	deadline time.Time
	done     chan struct{}
	reply    luarun.Reply
}

// A stepQueue joins the steps of all waiting callers into one script. There is no timer: a
// lone step is sent at once, and those that arrive during its round trip share the next.
// Shards take turns, so that one which connects all its players delays only itself.
type stepQueue struct {
	mu      sync.Mutex
	byShard map[string][]*step
	// turns has each key of byShard once.
	turns   []string
	queued  int
	senders int
}

// add reports whether the caller must start a sender.
func (q *stepQueue) add(s *step) (startSender bool, _ error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.queued >= maxQueuedSteps {
		return false, luarun.ErrQueueFull
	}
	if q.byShard == nil {
		q.byShard = map[string][]*step{}
	}
	if q.byShard[s.shard] == nil {
		q.turns = append(q.turns, s.shard)
	}
	q.byShard[s.shard] = append(q.byShard[s.shard], s)
	q.queued++
	if q.senders == maxSenders {
		return false, nil
	}
	q.senders++
	return true, nil
}

// next returns the steps of a round trip. If there are none, the sender must stop.
func (q *stepQueue) next() (steps []*step) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	for q.queued > 0 && len(steps) < stepsPerTrip {
		s := q.pop()
		// The callers of steps that are past their deadline have given up.
		if now.Before(s.deadline) {
			steps = append(steps, s)
		}
	}
	if steps == nil {
		q.senders--
	}
	return steps
}

// pop takes the oldest step of the shard whose turn it is.
func (q *stepQueue) pop() *step {
	shard := q.turns[0]
	q.turns = q.turns[1:]
	q.queued--
	own := q.byShard[shard]
	if len(own) == 1 {
		delete(q.byShard, shard)
	} else {
		q.byShard[shard] = own[1:]
		q.turns = append(q.turns, shard)
	}
	return own[0]
}

// do queues a step, and waits for its reply until the timeout.
func (r *redisBackend) do(ctx context.Context, effect memoryEffect, s *step) (luarun.Reply, error) {
	lane := r.lanes[s.bucket].Load()
	queue, script := &r.growing[lane], growingScript
	if effect == frees {
		queue, script = &r.freeing[lane], freeingScript
	}
	s.deadline = time.Now().Add(r.config.Timeout)
	s.done = make(chan struct{})
	startSender, err := queue.add(s)
	if err != nil {
		return luarun.Reply{}, err
	}
	if startSender {
		go r.sendAll(queue, script) //nolint:gosec // a round trip serves many callers, so it must outlive this one's context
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

func (r *redisBackend) sendAll(queue *stepQueue, script *luarun.Script) {
	for {
		steps := queue.next()
		if steps == nil {
			return
		}
		last := slices.MaxFunc(steps, func(a, b *step) int { return a.deadline.Compare(b.deadline) })
		ctx, cancel := context.WithDeadline(context.Background(), last.deadline)
		r.sendSteps(ctx, script, steps)
		cancel()
		for _, s := range steps {
			close(s.done)
		}
	}
}

// sendSteps joins steps into as few runs of lua/players.lua as it can.
func (r *redisBackend) sendSteps(ctx context.Context, script *luarun.Script, steps []*step) {
	runs := r.Split(script, &r.keys.Players, len(steps), stepsPerTrip, func(i int) (int, string) {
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
