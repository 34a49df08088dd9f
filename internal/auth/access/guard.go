// Package access decides who may do what. Each door finds the [Caller] through the
// [Guard], and then asks one table of operations.
//
// A live token costs a hash and a look into an immutable map: no lock, no
// allocation, and nothing that a failed login could use up.
package access

import (
	"context"
	"net"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
)

// Cluster is where the tokens are.
type Cluster interface {
	State() *fsm.State
	CatchUp(context.Context) (current bool)
	CaughtUp() bool
	InTouch() bool
}

// Guard is safe for concurrent use.
type Guard struct {
	Cluster Cluster
	// InForce is false on a node without a secret, where everyone is an admin.
	InForce bool
	// Failed hears of each failed login. The error holds no token.
	Failed func(from string, err error)

	failures failures
}

func (g *Guard) recognize(text string, from net.Addr) (_ Caller, ok bool) {
	if !g.InForce {
		return Caller{Role: fsm.RoleAdmin, From: from}, true
	}
	if token := g.find(text); token != nil && ended(token) == nil {
		return Caller{Role: token.Role, Token: token, From: from}, true
	}
	return Caller{}, false
}

// find knows no token on a node that is starting: its state may be from before a
// revocation that it had already applied.
func (g *Guard) find(text string) *fsm.Token {
	if !WellFormed(text) || !g.Cluster.CaughtUp() {
		return nil
	}
	return g.Cluster.State().Tokens.Find(sumOf(text))
}

// Authenticate finds out who shows a token. One that this node does not know may
// have been created through another just now, so the node first catches up.
//
// An address that keeps failing gets a pause instead. That spares the leader and
// slows the guesser, and is still long enough for a new token to arrive by itself.
func (g *Guard) Authenticate(ctx context.Context, text string, from net.Addr) (Caller, error) {
	if caller, ok := g.recognize(text, from); ok {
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
	return g.conclude(text, from, current)
}

// AuthenticateWithoutPause is for a door whose callers share an address and a few
// workers, where a pause would hold up everyone. Once the look-ups at the leader are
// used up, a token that the node does not know is unavailable.
func (g *Guard) AuthenticateWithoutPause(ctx context.Context, text string, from net.Addr) (Caller, error) {
	if caller, ok := g.recognize(text, from); ok {
		return caller, nil
	}
	unknown := WellFormed(text) && g.find(text) == nil
	return g.conclude(text, from, !unknown || (g.failures.allow(from) && g.Cluster.CatchUp(ctx)))
}

func (g *Guard) conclude(text string, from net.Addr, current bool) (Caller, error) {
	if caller, ok := g.recognize(text, from); ok {
		return caller, nil
	}
	err := g.explain(text, current)
	g.Failed(hostOf(from), err)
	return Caller{}, err
}

func (g *Guard) explain(text string, current bool) error {
	switch token := g.find(text); {
	case text == "":
		return errNoToken()
	case !WellFormed(text):
		return unauthenticated("that is not a token: they start with %s, and have at least %d characters", TokenPrefix, minTokenLength)
	case token != nil && ended(token) != nil:
		return ended(token)
	case !g.Cluster.CaughtUp():
		return api.Errorf(api.CodeUnavailable, "this node takes no token until it has caught up with the cluster; a command can ask it with --use-secret")
	case token != nil, !current:
		// Another node may know it, so the caller should go on to that.
		return api.Errorf(api.CodeUnavailable, "this node does not know the token, and cannot ask the leader now")
	default:
		return unauthenticated("this cluster has no such token")
	}
}

func ended(token *fsm.Token) error {
	switch {
	case !token.Revoked.IsZero():
		return unauthenticated("%s was revoked", token)
	case !token.Expires.IsZero() && !time.Now().Before(token.Expires):
		return unauthenticated("%s expired at %s", token, token.Expires.Format(time.RFC3339))
	default:
		return nil
	}
}

// Permit judges a request that has arrived. It looks at the token again, or whoever
// held a request back could send it after a revocation.
func (g *Guard) Permit(caller Caller, operation string, request any) error {
	if caller.Token != nil {
		if err := g.Ended(caller.ID()); err != nil {
			return err
		}
	}
	return caller.may(operation, request)
}

// Ended says why a token that was let in counts no longer, or returns nil.
func (g *Guard) Ended(tokenID string) error {
	_, err := latest(g.Cluster.State(), tokenID)
	return err
}

func latest(state *fsm.State, tokenID string) (*fsm.Token, error) {
	token := state.Tokens.Get(tokenID)
	if token == nil {
		return nil, unauthenticated("token %s is gone", tokenID)
	}
	return token, ended(token)
}

// Watch returns why the caller's token has ended, as soon as it has, or nil when
// ctx ends first.
func (g *Guard) Watch(ctx context.Context, caller Caller) error {
	if caller.Token == nil {
		<-ctx.Done()
		return nil
	}
	for {
		state := g.Cluster.State()
		token, err := latest(state, caller.ID())
		if err != nil {
			return err
		}
		var expiry <-chan time.Time
		if !token.Expires.IsZero() {
			expiry = time.After(min(time.Until(token.Expires), time.Minute)) // the clock may be set meanwhile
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
