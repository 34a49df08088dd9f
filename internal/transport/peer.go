package transport

import (
	"context"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/transport/gate"
)

// RecognizePeer is the part of [API.AuthenticatePeer] that never waits. If it is not ok,
// AuthenticatePeer may still succeed.
func (a *API) RecognizePeer(token string, peer *gate.Peer) (caller access.Caller, ok bool) {
	if peer.HoldsSecret {
		peer.MarkAuthenticated("")
		return access.SecretHolder(peer), true
	}
	if peer.Cleartext {
		return access.Caller{}, false
	}
	caller, ok = a.Guard.Recognize(token, peer)
	if ok {
		peer.MarkAuthenticated(caller.ID())
	}
	return caller, ok
}

// AuthenticatePeer is [access.Guard.Authenticate] for a request that came through a gate,
// where TLS may have identified the caller already or may be missing.
func (a *API) AuthenticatePeer(ctx context.Context, token string, peer *gate.Peer) (access.Caller, error) {
	if caller, ok := a.RecognizePeer(token, peer); ok {
		return caller, nil
	}
	if peer.Cleartext {
		return access.Caller{}, api.Errorf(api.CodePermissionDenied, "this node speaks only TLS; use https://")
	}
	caller, err := a.Guard.Authenticate(ctx, token, peer)
	if err == nil {
		peer.MarkAuthenticated(caller.ID())
	}
	return caller, err
}
