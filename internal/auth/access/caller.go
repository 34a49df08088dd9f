package access

import (
	"context"
	"net"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
)

// Caller is whoever made a request. The zero Caller may ask only for what is open.
type Caller struct {
	Role fsm.Role
	// Token is nil for an admin who needed none.
	Token       *fsm.Token
	From        net.Addr
	holdsSecret bool
}

// ID is that of the caller's token, or empty for one who needed none.
func (c Caller) ID() string {
	if c.Token == nil {
		return ""
	}
	return c.Token.ID()
}

// May judges by the role alone, before a request is read. [Guard.Permit] follows.
func (c Caller) May(operation string) error {
	return c.may(operation, nil)
}

func (c Caller) may(operation string, request any) error {
	switch rule, listed := operations[operation]; {
	case !listed:
		return denied("nobody may ask for %.100q", operation)
	case rule.open, c.Role == fsm.RoleAdmin, c.Role == fsm.RoleRead && rule.read:
		return nil
	case c.Token == nil:
		return errNoToken()
	case c.Role != fsm.RoleShard || rule.shard == nil:
		return denied("%s has the role %s, which may not ask for %s", c.Token, c.Role, operation)
	case request == nil:
		return nil
	default:
		return rule.shard(c.Token, request)
	}
}

// MaySpeakFor returns nil if the caller may make requests in the name of a shard.
func (c Caller) MaySpeakFor(shard string) error {
	return c.may("Check", &api.CheckRequest{Shard: shard})
}

func speaksFor(token *fsm.Token, shard string) error {
	prefix, isPrefix := strings.CutSuffix(token.Shard, "*")
	if shard != "" && (shard == token.Shard || (isPrefix && strings.HasPrefix(shard, prefix))) {
		return nil
	}
	return denied("%s may speak for shard %q, not for %.64q", token, token.Shard, shard)
}

func denied(format string, args ...any) error {
	return api.Errorf(api.CodePermissionDenied, format, args...)
}

type callerKey struct{}

// Context is what [With] returns. A door may embed one, and spare an allocation.
type Context struct {
	context.Context //nolint:containedctx // it is one
	Caller          Caller
}

// Value implements [context.Context].
func (c *Context) Value(key any) any {
	if key == (callerKey{}) {
		return &c.Caller
	}
	return c.Context.Value(key)
}

// With tells the service who is asking.
func With(ctx context.Context, caller Caller) context.Context { return &Context{ctx, caller} }

// CallerOf is the inverse of [With].
func CallerOf(ctx context.Context) Caller {
	if caller, ok := ctx.Value(callerKey{}).(*Caller); ok {
		return *caller
	}
	return Caller{}
}

// Stamp is how the audit trail will name the caller.
func (c Caller) Stamp() fsm.Stamp {
	stamp := fsm.Stamp{By: "anonymous", From: hostOf(c.From), At: time.Now().UTC()}
	if c.Token != nil {
		stamp.By = c.Token.String()
	} else if c.holdsSecret {
		stamp.By = "the cluster secret"
	}
	return stamp
}

func hostOf(address net.Addr) string {
	if address == nil {
		return ""
	}
	if host, _, err := net.SplitHostPort(address.String()); err == nil {
		return host
	}
	return address.String()
}
