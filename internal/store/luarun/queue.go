package luarun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	defaultConnections = 4
	// A round trip takes no further request once it has scriptsPerTrip scripts. That bounds
	// how long it keeps Redis from checks.
	scriptsPerTrip = 64
	maxWaiting     = 32768
)

// ErrQueueFull is the error of work that was not sent because too much is waiting.
var ErrQueueFull = errors.New("too many requests are waiting for it")

// A request is one caller's commands for one server.
type request struct {
	commands []*redis.Cmd
	// positions has the index of each command in the caller's list.
	positions []int
	deadline  time.Time
	// abandoned is closed when the caller gives up. A sender may still use the commands then.
	abandoned <-chan struct{}
	done      chan struct{}
}

// A queue has the requests that wait for one server. It exists while it has a sender.
type queue struct {
	waiting []*request
	senders int
}

// sendQueued sends commands together with those of other callers. There is no timer: they
// leave at once if a connection is free. If ctx ends first, it replaces them by failed ones.
func (r *Runner) sendQueued(ctx context.Context, commands []*redis.Cmd) {
	requests := r.splitByServer(ctx, commands)
	for server, request := range requests {
		r.enqueue(server, request)
	}
	for _, request := range requests {
		select {
		case <-request.done:
		case <-ctx.Done():
		}
		if isClosed(request.done) {
			continue
		}
		err := ctx.Err()
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("no answer within %v: %w", r.Timeout, err)
		}
		for _, i := range request.positions {
			commands[i] = redis.NewCmdResult(nil, err)
		}
	}
}

// splitByServer makes a request for each master of a Redis Cluster, so that a dead one delays
// only its own work. Any other server, and a master that is not known, goes by nil.
func (r *Runner) splitByServer(ctx context.Context, commands []*redis.Cmd) map[*redis.Client]*request {
	cluster := r.Cluster()
	deadline, _ := ctx.Deadline()
	requests := map[*redis.Client]*request{}
	for i, command := range commands {
		var server *redis.Client
		if cluster != nil {
			key, _ := command.Args()[firstKey].(string)
			server, _ = cluster.MasterForKey(ctx, key) // sending reports the same error
		}
		own := requests[server]
		if own == nil {
			own = &request{deadline: deadline, abandoned: ctx.Done(), done: make(chan struct{})}
			requests[server] = own
		}
		own.commands = append(own.commands, command)
		own.positions = append(own.positions, i)
	}
	return requests
}

// enqueue queues a request, and starts a sender if its server has too few.
func (r *Runner) enqueue(server *redis.Client, added *request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queues == nil {
		r.queues = map[*redis.Client]*queue{}
	}
	q := r.queues[server]
	if q == nil {
		q = &queue{}
		r.queues[server] = q
	}
	if len(q.waiting) >= maxWaiting {
		for _, command := range added.commands {
			command.SetErr(ErrQueueFull)
		}
		close(added.done)
		return
	}
	q.waiting = append(q.waiting, added)
	if q.senders < cmp.Or(r.Connections, defaultConnections) {
		q.senders++
		go r.sendAll(server)
	}
}

func (r *Runner) sendAll(server *redis.Client) {
	for {
		trip := r.nextTrip(server)
		if trip == nil {
			return
		}
		var commands []*redis.Cmd
		var deadline time.Time
		for _, request := range trip {
			commands = append(commands, request.commands...)
			if request.deadline.After(deadline) {
				deadline = request.deadline
			}
		}
		ctx, cancel := context.WithDeadline(context.Background(), deadline)
		r.sendDirect(ctx, commands)
		cancel()
		for _, request := range trip {
			close(request.done)
		}
	}
}

// nextTrip returns the requests of a round trip. If there are none, the sender must stop.
func (r *Runner) nextTrip(server *redis.Client) (trip []*request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	q := r.queues[server]
	scripts := 0
	for len(q.waiting) > 0 && scripts < scriptsPerTrip {
		next := q.waiting[0]
		q.waiting[0] = nil // for the garbage collector
		q.waiting = q.waiting[1:]
		if !isClosed(next.abandoned) {
			trip = append(trip, next)
			scripts += len(next.commands)
		}
	}
	if trip == nil {
		q.senders--
	}
	if q.senders == 0 {
		delete(r.queues, server)
	}
	return trip
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
