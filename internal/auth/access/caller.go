package access

import (
	"context"
	"net"
	"time"

	"github.com/shardwarden/shardwarden/fsm"
)

// Caller is whoever made a request. The zero Caller is anonymous.
type Caller struct {
	Role fsm.Role
	// Token is nil for an admin who needed none.
	Token       *fsm.Token
	From        net.Addr
	holdsSecret bool
}

// SecretHolder returns a caller who has proved to hold the cluster secret. That is an
// admin, since whoever holds the secret could also become a node.
func SecretHolder(from net.Addr) Caller {
	return Caller{Role: fsm.RoleAdmin, From: from, holdsSecret: true}
}

// ID returns the id of the caller's token, or "" if the caller needed no token.
func (c Caller) ID() string {
	if c.Token == nil {
		return ""
	}
	return c.Token.ID()
}

type callerKey struct{}

// callerContext is like [context.WithValue], with one allocation less.
type callerContext struct {
	context.Context //nolint:containedctx // it is a context
	caller          Caller
}

func (c *callerContext) Value(key any) any {
	if key == (callerKey{}) {
		return &c.caller
	}
	return c.Context.Value(key)
}

// With returns a context that tells a service who is calling.
func With(ctx context.Context, caller Caller) context.Context { return &callerContext{ctx, caller} }

// CallerOf is the inverse of [With].
func CallerOf(ctx context.Context) Caller {
	if caller, ok := ctx.Value(callerKey{}).(*Caller); ok {
		return *caller
	}
	return Caller{}
}

// Stamp returns how the audit trail names the caller, with the current time.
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
