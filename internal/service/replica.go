package service

import (
	"context"
	"log/slog"
	"strconv"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/registry"
)

// Replica is this node's copy of the replicated state. A cluster.Node is one.
type Replica interface {
	// State takes no lock.
	State() *fsm.State
	// CatchUp waits briefly for every acknowledged write, and reports whether State has them.
	CatchUp(ctx context.Context) (current bool)
}

// Proposer changes the replicated state. A cluster.Node is one.
type Proposer interface {
	Propose(ctx context.Context, command fsm.Command) (fsm.Result, error)
}

// CurrentRegistry returns a registry that has every acknowledged registration, unless it is stale.
func CurrentRegistry(ctx context.Context, replica Replica) (view *registry.Registry, stale bool) {
	current := replica.CatchUp(ctx)
	return replica.State().Registry, !current
}

// RPCName returns Module.Name, or "" for an id without a definition.
func RPCName(replica Replica, id int32) string {
	if def := replica.State().Registry.Definition(id); def != nil {
		return def.FullName()
	}
	return ""
}

// ParseRPC returns the id for Module.Name or for a number, which needs no definition.
// It returns 0 for "".
func ParseRPC(ctx context.Context, replica Replica, rpc string) (int32, error) {
	if rpc == "" {
		return 0, nil
	}
	if id, err := strconv.ParseInt(rpc, 10, 32); err == nil {
		return int32(id), nil
	}
	def := replica.State().Registry.Named(rpc)
	if def == nil {
		view, _ := CurrentRegistry(ctx, replica)
		def = view.Named(rpc)
	}
	if def == nil {
		return 0, api.Errorf(api.CodeNotFound, "rpc %q is neither an id nor the Module.Name of a definition", rpc)
	}
	return def.ID, nil
}

// Commit proposes a command in the caller's name. A refused command is an error.
func Commit(ctx context.Context, proposer Proposer, command fsm.Command) (fsm.Result, error) {
	command.Stamp = access.CallerOf(ctx).Stamp()
	result, err := proposer.Propose(ctx, command)
	if err != nil {
		return fsm.Result{}, ClusterError(err)
	}
	if result.Refusal != nil {
		return fsm.Result{}, result.Refusal
	}
	return result, nil
}

// auditTimeout lets a caller learn what was done before it gives up, even without a quorum.
const auditTimeout = 4 * time.Second

// Audit adds something that was done outside the replicated state to the audit trail.
// The action has already happened, so a failure to record it is logged, and is no error.
func Audit(ctx context.Context, proposer Proposer, logger *slog.Logger, action, detail string) (recorded bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), auditTimeout)
	defer cancel()
	command := fsm.Command{Note: &fsm.Note{Action: action, Detail: detail}}
	_, err := Commit(ctx, proposer, command)
	if err != nil {
		logger.Warn("could not add to the audit trail", "action", action, "detail", detail, "because", err)
	}
	return err == nil
}
