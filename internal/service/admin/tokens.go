package admin

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/service"
)

// maxTokenLife keeps the time of expiry within what can be stored.
const maxTokenLife = 100 * 365 * 24 * time.Hour

// CreateToken stores a token's hash. If the request gives no hash, it generates the token.
func (s *Service) CreateToken(ctx context.Context, request *api.CreateTokenRequest) (*api.CreateTokenResponse, error) {
	if err := cmp.Or(service.Required("name", request.GetName()), service.Required("role", request.GetRole())); err != nil {
		return nil, err
	}
	reply := &api.CreateTokenResponse{}
	token := &fsm.Token{
		Hash: request.GetHash(), Name: request.GetName(), Role: fsm.Role(strings.ToLower(request.GetRole())),
		Shard: request.GetShard(), Modules: request.GetModules(), Created: time.Now().UTC(),
	}
	if token.Hash == "" {
		reply.Token = access.NewToken()
		token.Hash = access.Hash(reply.GetToken())
	}
	seconds := request.GetExpiresInSeconds()
	switch {
	case strings.HasPrefix(token.Name, access.TokenPrefix):
		return nil, api.Errorf(api.CodeInvalidArgument, "name must not start with %s: it is shown and logged", access.TokenPrefix)
	case seconds < 0 || seconds > int64(maxTokenLife.Seconds()):
		return nil, api.Errorf(api.CodeInvalidArgument, "expires_in_seconds must be positive and within a hundred years, not %d", seconds)
	case seconds > 0:
		token.Expires = token.Created.Add(time.Duration(seconds) * time.Second)
	}
	if err := token.Check(); err != nil {
		return nil, err
	}
	var err error
	reply.Info, err = s.commitToken(ctx, token, fsm.Command{CreateToken: token})
	return reply, err
}

// RevokeToken ends a token. It also succeeds for a token that is revoked already.
func (s *Service) RevokeToken(ctx context.Context, request *api.RevokeTokenRequest) (*api.RevokeTokenResponse, error) {
	if err := service.Required("id", request.GetId()); err != nil {
		return nil, err
	}
	// A stale copy is good enough for an id, but not for a name, which may have passed to a newer token.
	if !s.config.Cluster.CatchUp(ctx) && s.config.Cluster.State().Tokens.Get(request.GetId()) == nil {
		return nil, api.Errorf(api.CodeUnavailable, "node %s cannot reach the leader", s.config.Cluster.ID())
	}
	token, err := findToken(s.config.Cluster.State().Tokens, request.GetId())
	if err != nil {
		return nil, err
	}
	revoked := *token
	revoked.Revoked = time.Now()
	info, err := s.commitToken(ctx, &revoked, fsm.Command{RevokeToken: token.ID()})
	return &api.RevokeTokenResponse{Info: info}, err
}

// commitToken commits a command on one token. It describes the token as it was stored, or,
// if this node cannot catch up, as it is expected to be.
func (s *Service) commitToken(ctx context.Context, expected *fsm.Token, command fsm.Command) (*api.TokenInfo, error) {
	if _, err := service.Commit(ctx, s.config.Cluster, command); err != nil {
		return nil, err
	}
	if s.config.Cluster.CatchUp(ctx) {
		if stored := s.config.Cluster.State().Tokens.Get(expected.ID()); stored != nil {
			return describeToken(stored), nil
		}
	}
	return describeToken(expected), nil
}

// findToken prefers a live token to ended ones of the same name.
func findToken(tokens fsm.Tokens, idOrName string) (found *fsm.Token, _ error) {
	if strings.HasPrefix(idOrName, access.TokenPrefix) {
		return nil, api.Errorf(api.CodeInvalidArgument, "id takes a token's id or name, not the token itself")
	}
	if token := tokens.Get(idOrName); token != nil {
		return token, nil
	}
	now := time.Now()
	for _, token := range tokens.All() {
		switch {
		case token.Name != idOrName:
		case found == nil || !found.Live(now):
			found = token
		case token.Live(now): // a restore can cause this
			return nil, api.Errorf(api.CodeInvalidArgument, "that is the name of both %s and %s; give the id", found, token)
		}
	}
	if found == nil {
		return nil, api.Errorf(api.CodeNotFound, "no token has the id or name %.64q", idOrName)
	}
	return found, nil
}

// ListTokens describes every token that the cluster remembers.
func (s *Service) ListTokens(ctx context.Context, _ *api.ListTokensRequest) (*api.ListTokensResponse, error) {
	reply := &api.ListTokensResponse{Stale: !s.config.Cluster.CatchUp(ctx), InForce: s.config.NeedsTokens}
	for _, token := range s.config.Cluster.State().Tokens.All() {
		reply.Tokens = append(reply.Tokens, describeToken(token))
	}
	return reply, nil
}

// Whoami lets a shard find out at its start that it has the wrong token.
func (s *Service) Whoami(ctx context.Context, request *api.WhoamiRequest) (*api.WhoamiResponse, error) {
	if err := service.Optional("shard", request.GetShard()); err != nil {
		return nil, err
	}
	caller := access.CallerOf(ctx)
	if request.GetShard() != "" {
		if err := caller.MaySpeakFor(request.GetShard()); err != nil {
			return nil, err
		}
	}
	reply := &api.WhoamiResponse{Role: string(caller.Role)}
	if caller.Token != nil {
		reply.Info = describeToken(caller.Token)
	}
	return reply, nil
}

func describeToken(token *fsm.Token) *api.TokenInfo {
	state := "live"
	if !token.Revoked.IsZero() {
		state = "revoked"
	} else if !token.Live(time.Now()) {
		state = "expired"
	}
	return &api.TokenInfo{
		Id: token.ID(), Name: token.Name, Role: string(token.Role), Shard: token.Shard, Modules: token.Modules, State: state,
		Created: service.TimeText(token.Created), Expires: service.TimeText(token.Expires), Revoked: service.TimeText(token.Revoked),
	}
}
