package access

import (
	"context"

	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/transport/gate"
)

// EnterAtOnce is [Guard.Enter] for where nothing may wait. If it is not ok, Enter
// may still succeed.
func (g *Guard) EnterAtOnce(token string, peer *gate.Peer) (caller Caller, ok bool) {
	switch {
	case peer.HoldsSecret:
		// Whoever holds it could become a node, so there is nothing to keep from them.
		caller, ok = Caller{Role: fsm.RoleAdmin, From: peer, holdsSecret: true}, true
	case !peer.Cleartext:
		caller, ok = g.recognize(token, peer)
	}
	if ok {
		peer.Vouch(caller.ID())
	}
	return caller, ok
}

// Enter is [Guard.Authenticate] for a request that came through a gate.
func (g *Guard) Enter(ctx context.Context, token string, peer *gate.Peer) (Caller, error) {
	if caller, ok := g.EnterAtOnce(token, peer); ok {
		return caller, nil
	}
	if peer.Cleartext {
		return Caller{}, denied("this node speaks only TLS; use https://")
	}
	caller, err := g.Authenticate(ctx, token, peer)
	if err == nil {
		peer.Vouch(caller.ID())
	}
	return caller, err
}
