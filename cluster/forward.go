package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/shardwarden/shardwarden/cluster/internal/wait"
)

// A retryPolicy says whether a request may be sent again when its outcome is unknown.
type retryPolicy int

const (
	atMostOnce retryPolicy = iota
	idempotent
)

// onLeader runs local if this node leads, and otherwise sends the request to the node
// that does. It retries for up to writeTimeout, which is long enough for an election.
func (op operation[Request, Reply]) onLeader(
	ctx context.Context, n *Node, local func(context.Context, Request) (Reply, error), request Request, policy retryPolicy,
) (reply Reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	stop := context.AfterFunc(n.ctx, cancel)
	defer stop()
	for {
		changed := n.leaderChanged.Next()
		if leader := n.Leader(); leader == n.self.ID {
			reply, err = local(ctx, request)
		} else {
			reply, err = op.forward(ctx, n, leader, request, policy)
		}
		code := codeOf(err)
		retry := code == undelivered || (code == Unavailable && policy == idempotent)
		if err == nil || !retry {
			return reply, err
		}
		select {
		case <-changed:
		case <-time.After(retryDelay):
		case <-ctx.Done():
			return reply, errorf(Unavailable, "%v", err)
		}
	}
}

// forward sends the request to leader. It stops waiting soon after another node has
// been elected, because a frozen leader never answers.
func (op operation[Request, Reply]) forward(ctx context.Context, n *Node, leader string, request Request, policy retryPolicy) (reply Reply, err error) {
	member, ok := n.addresses.find(leader)
	if !ok {
		return reply, errNotLeader
	}
	// A leader that stepped down by choice is about to answer. That is worth a longer
	// wait if the request cannot be sent again.
	grace := retryDelay
	if policy == atMostOnce {
		grace = peerTimeout
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		if n.awaitOtherLeader(ctx, leader) != "" {
			wait.Sleep(ctx, grace)
			cancel(errors.New("another node leads now"))
		}
	}()
	return op.call(ctx, &n.peers, n.peerOf(member), request)
}

// awaitOtherLeader returns the id of the first leader other than old, or "" if ctx ends.
func (n *Node) awaitOtherLeader(ctx context.Context, old string) string {
	for {
		changed := n.leaderChanged.Next()
		if leader := n.Leader(); leader != "" && leader != old {
			return leader
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ""
		}
	}
}
