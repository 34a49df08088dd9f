package cluster

import (
	"context"
	"sync"

	"github.com/shardwarden/shardwarden/fsm"
)

// Every shard applies its manifests at every start. So the leader answers a command that
// would change nothing as it answers a read, without an entry in the log.

// largeCommandBytes is where an entry costs more than the wait for a turn.
const largeCommandBytes = 16 << 10

// awaitTurn lets large commands go one at a time. When many shards start with the same new
// manifest, the first then changes the registry, and the others find it unchanged.
// endTurn may be called more than once.
func (n *Node) awaitTurn(ctx context.Context, data []byte) (endTurn func(), err error) {
	if len(data) < largeCommandBytes {
		return func() {}, nil
	}
	if err := n.largeCommand.Acquire(ctx, 1); err != nil {
		return nil, errorf(undelivered, "too many large registrations are waiting")
	}
	return sync.OnceFunc(func() { n.largeCommand.Release(1) }), nil
}

// answerIfUnchanged returns the result of a command that needs no entry. The result comes
// from a state that holds every write acknowledged before the call, so it is linearizable.
func (n *Node) answerIfUnchanged(ctx context.Context, data []byte, endTurn func()) (_ fsm.Result, unchanged bool, _ error) {
	if !n.leading() {
		return fsm.Result{}, false, errNotLeader
	}
	command, err := fsm.DecodeCommand(data)
	if err != nil {
		return fsm.Result{}, false, nil //nolint:nilerr // it may be of a newer format, which replicate refuses by name
	}
	tried := n.State()
	result, unchanged := tried.Unchanged(&command)
	if !unchanged {
		return result, false, nil
	}
	endTurn()

	// Another node may lead by now, and have changed what this command would change back.
	index, err := n.readIndex(ctx, none{})
	if err == nil {
		err = n.awaitIndex(ctx, index)
	}
	if err != nil {
		return fsm.Result{}, false, errorf(undelivered, "%v", err)
	}
	if current := n.State(); current.Registry != tried.Registry {
		result, unchanged = current.Unchanged(&command)
	}
	return result, unchanged, nil
}
