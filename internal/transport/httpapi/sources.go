package httpapi

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/service/admin"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
	"github.com/shardwarden/shardwarden/registry"
)

func (e *exchange) headerToken() string { return access.Bearer(e.r.Header.Get("Authorization")) }

// A querySource is a GET: the token is in a header, and the fields are in the query.
type querySource struct{ *exchange }

func (s querySource) Authenticate(ctx context.Context) (access.Caller, error) {
	return s.api.AuthenticatePeer(ctx, s.headerToken(), s.peer)
}

func (querySource) Read(context.Context, proto.Message) (weight int, err error) { return 0, nil }

func (s querySource) Decode(request proto.Message) error {
	return wirejson.DecodeQuery(s.query, request)
}

// A fileSource is a restore. It is like a querySource, but the body is the backup file
// itself, so that curl can send it.
type fileSource struct{ querySource }

// Read returns no weight, since the handler of a restore reserves its own memory.
func (s fileSource) Read(ctx context.Context, request proto.Message) (weight int, err error) {
	// A mistake in the query must fail before the file is uploaded.
	if err := s.querySource.Decode(request.ProtoReflect().New().Interface()); err != nil {
		return 0, err
	}
	share := s.api.Memory.Bodies.Share(access.CallerOf(ctx).ID())
	return 0, s.readRest(share, admin.MaxBackupBytes, admin.ErrBackupTooLarge)
}

func (s fileSource) Decode(request proto.Message) error {
	err := s.querySource.Decode(request)
	if restore, ok := request.(*api.RestoreRequest); ok {
		restore.Data = s.body
	}
	return err
}

// A jsonSource is a POST: the fields are in the body, and the token may be there too.
type jsonSource struct{ *exchange }

func (s jsonSource) Authenticate(ctx context.Context) (access.Caller, error) {
	if err := s.readStart(); err != nil {
		return access.Caller{}, err
	}
	token, err := s.findToken()
	if err != nil {
		return access.Caller{}, err
	}
	return s.api.AuthenticatePeer(ctx, token, s.peer)
}

// findToken looks in the header, and then in the start of the body. Only if the token
// comes later does it read the rest, on the small budget of anonymous callers.
func (s jsonSource) findToken() (string, error) {
	token := s.headerToken()
	if token != "" || !s.api.Guard.NeedsTokens || s.peer.HoldsSecret {
		return token, nil
	}
	token, err := wirejson.Token(s.body)
	if token != "" || s.bodyComplete {
		return token, err
	}
	share := s.api.Memory.AnonymousBodies.Share(access.Origin(s.peer))
	if err := s.readRest(share, registry.MaxDocumentBytes, wirejson.ErrTooLarge); err != nil {
		return "", err
	}
	return wirejson.Token(s.body)
}

func (s jsonSource) Read(ctx context.Context, _ proto.Message) (weight int, err error) {
	if !s.bodyComplete {
		share := s.api.Memory.Bodies.Share(access.CallerOf(ctx).ID())
		if err := s.readRest(share, registry.MaxDocumentBytes, wirejson.ErrTooLarge); err != nil {
			return 0, err
		}
	}
	return wirejson.Weight(s.body), nil
}

func (s jsonSource) Decode(request proto.Message) error {
	body := s.body
	s.body = nil // a long poll must not keep it
	return wirejson.Decode(body, request)
}
