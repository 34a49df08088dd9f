// Package access decides who may do what. The [Guard] turns a token into a [Caller],
// and checks each request of that caller against a [Policy]. Package transport says
// which operation has which policy.
//
// Tokens are part of the replicated state, which is immutable. So a valid token costs a
// hash and a map look-up: no lock, no allocation, and nothing that failed logins could
// use up. Only an unknown token makes the node ask the leader, at a limited rate.
package access

import (
	"context"
	"net"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
)

// Cluster is this node's replica of the state that holds the tokens.
type Cluster interface {
	State() *fsm.State
	CatchUp(context.Context) (current bool)
	CaughtUp() bool
	InTouch() bool
}

// Guard authenticates callers and authorizes requests. It is safe for concurrent use.
type Guard struct {
	Cluster Cluster
	// NeedsTokens is false on a node without a secret, where everyone is an admin.
	NeedsTokens bool
	// OnFailure is called for each failed login. The error contains no token.
	OnFailure func(from string, err error)
	Rates     TokenRates
	// OnRateExceeded is called each time that a token is found to be over its rate.
	OnRateExceeded func(err error)

	failures failureLimiter
}

// Recognize is the part of [Guard.Authenticate] that never waits. If it is not ok,
// Authenticate may still succeed.
func (g *Guard) Recognize(text string, from net.Addr) (_ Caller, ok bool) {
	if !g.NeedsTokens {
		return Caller{Role: fsm.RoleAdmin, From: from}, true
	}
	if token := g.find(text); token != nil && checkLive(token) == nil {
		return Caller{Role: token.Role, Token: token, From: from}, true
	}
	return Caller{}, false
}

// find returns nil on a node that is starting: its state may be older than a
// revocation that it had applied before the restart.
func (g *Guard) find(text string) *fsm.Token {
	if !WellFormed(text) || !g.Cluster.CaughtUp() {
		return nil
	}
	return g.Cluster.State().Tokens.Find(sumOf(text))
}

// Authenticate returns the caller who has this token. A token that this node does not
// know may have just been created through another node, so it first catches up with the
// leader.
//
// An address that keeps failing is paused instead. That protects the leader and slows
// guessing, and the pause is long enough for a new token to be replicated anyway.
func (g *Guard) Authenticate(ctx context.Context, text string, from net.Addr) (Caller, error) {
	if caller, ok := g.Recognize(text, from); ok {
		return caller, nil
	}
	current := true
	if !g.failures.allow(from) {
		select {
		case <-time.After(failurePause):
		case <-ctx.Done():
		}
		current = g.Cluster.InTouch()
	} else if WellFormed(text) && g.find(text) == nil {
		current = g.Cluster.CatchUp(ctx)
	}
	return g.retry(text, from, current)
}

// AuthenticateWithoutPause is for an endpoint whose callers share one address and a few
// workers, so that a pause would block them all. Once that address has used up its
// failed logins, an unknown token gets "unavailable".
func (g *Guard) AuthenticateWithoutPause(ctx context.Context, text string, from net.Addr) (Caller, error) {
	if caller, ok := g.Recognize(text, from); ok {
		return caller, nil
	}
	unknown := WellFormed(text) && g.find(text) == nil
	current := true
	if unknown {
		current = g.failures.allow(from) && g.Cluster.CatchUp(ctx)
	}
	return g.retry(text, from, current)
}

// retry looks the token up a second time. current says whether this node is known to
// have all tokens.
func (g *Guard) retry(text string, from net.Addr, current bool) (Caller, error) {
	if caller, ok := g.Recognize(text, from); ok {
		return caller, nil
	}
	err := g.explain(text, current)
	g.OnFailure(hostOf(from), err)
	return Caller{}, err
}

func (g *Guard) explain(text string, current bool) error {
	token := g.find(text)
	switch {
	case text == "":
		return errNoToken()
	case !WellFormed(text):
		return unauthenticated("that is not a token: they start with %s, and have at least %d characters", TokenPrefix, minTokenLength)
	case token != nil && checkLive(token) != nil:
		return checkLive(token)
	case !g.Cluster.CaughtUp():
		return api.Errorf(api.CodeUnavailable, "this node takes no token until it has caught up with the cluster; a command can ask it with --use-secret")
	case token != nil, !current:
		// Another node may know it, so the caller should try one.
		return api.Errorf(api.CodeUnavailable, "this node does not know the token, and cannot ask the leader now")
	default:
		return unauthenticated("this cluster has no such token")
	}
}

// checkLive fails for a token that was revoked or has expired.
func checkLive(token *fsm.Token) error {
	switch {
	case !token.Revoked.IsZero():
		return unauthenticated("%s was revoked", token)
	case !token.Expires.IsZero() && !time.Now().Before(token.Expires):
		return unauthenticated("%s expired at %s", token, token.Expires.Format(time.RFC3339))
	default:
		return nil
	}
}

// Authorize checks a request that has fully arrived. It checks the token again, or a
// caller could start a request and finish it after a revocation.
func (g *Guard) Authorize(caller Caller, policy Policy, operation string, request any) error {
	if caller.Token != nil {
		if err := g.CheckToken(caller.ID()); err != nil {
			return err
		}
	}
	return policy.check(caller, operation, request)
}

// CheckToken fails once a token that was accepted is revoked, expired or gone.
func (g *Guard) CheckToken(tokenID string) error {
	_, err := liveToken(g.Cluster.State(), tokenID)
	return err
}

func liveToken(state *fsm.State, tokenID string) (*fsm.Token, error) {
	token := state.Tokens.Get(tokenID)
	if token == nil {
		return nil, unauthenticated("token %s is gone", tokenID)
	}
	return token, checkLive(token)
}

// Watch blocks until the caller's token is no longer live, and returns why. It returns
// nil if ctx ends first.
func (g *Guard) Watch(ctx context.Context, caller Caller) error {
	if caller.Token == nil {
		<-ctx.Done()
		return nil
	}
	for {
		state := g.Cluster.State()
		token, err := liveToken(state, caller.ID())
		if err != nil {
			return err
		}
		var expiry <-chan time.Time
		if !token.Expires.IsZero() {
			expiry = time.After(min(time.Until(token.Expires), time.Minute)) // the clock may be adjusted meanwhile
		}
		select {
		case <-state.Superseded():
		case <-expiry:
		case <-ctx.Done():
			return nil
		}
	}
}

func errNoToken() error {
	return unauthenticated(`this cluster needs a token, as "Authorization: Bearer ..." or as the body field "token"`)
}

func unauthenticated(format string, args ...any) error {
	return api.Errorf(api.CodeUnauthenticated, format, args...)
}
