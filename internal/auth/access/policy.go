package access

import (
	"slices"
	"strings"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
)

// Policy says who may ask for an operation. The zero Policy allows nobody.
type Policy struct {
	// anonymous allows callers without a token.
	anonymous   bool
	admin, read bool
	// shard checks the request of a shard token. If it is nil, such tokens are denied.
	shard func(token *fsm.Token, request any) error
}

// The policies. Each of them allows admins.
var (
	// Everyone needs no token.
	Everyone = Policy{anonymous: true}
	// AnyToken allows every role.
	AnyToken = Policy{admin: true, read: true, shard: anyRequest}
	// Readers allows read tokens.
	Readers = Policy{admin: true, read: true}
	// Admins allows nobody else.
	Admins = Policy{admin: true}
	// OwnShard allows a shard token if the request's field "shard" is one of its shards.
	OwnShard = Policy{admin: true, shard: ownShard}
	// OwnShardOrReaders combines OwnShard and Readers.
	OwnShardOrReaders = Policy{admin: true, read: true, shard: ownShard}
	// OwnMission is like OwnShard, but only an admin may finish all missions.
	OwnMission = Policy{admin: true, shard: ownMission}
	// OwnModules allows a shard token to register the modules that it names.
	OwnModules = Policy{admin: true, shard: ownModules}
)

// NeedsToken reports whether callers must authenticate.
func (p Policy) NeedsToken() bool { return !p.anonymous }

// CheckRole decides by the caller's role alone, so it can run before a request is read.
// [Guard.Authorize] must follow. operation is a name for the error message.
func (p Policy) CheckRole(caller Caller, operation string) error {
	switch {
	case p.anonymous:
		return nil
	case caller.Role == fsm.RoleAdmin && p.admin, caller.Role == fsm.RoleRead && p.read, caller.Role == fsm.RoleShard && p.shard != nil:
		return nil
	case !p.admin:
		return denied("nobody may ask for %.100q", operation)
	case caller.Token == nil:
		return errNoToken()
	default:
		return denied("%s has the role %s, which may not ask for %s", caller.Token, caller.Role, operation)
	}
}

func (p Policy) check(caller Caller, operation string, request any) error {
	if err := p.CheckRole(caller, operation); err != nil {
		return err
	}
	if caller.Role == fsm.RoleShard && p.shard != nil {
		return p.shard(caller.Token, request)
	}
	return nil
}

// MaySpeakFor returns nil if the caller may make requests in the name of a shard. It asks
// what a check from that shard would, so the caller gets the same error.
func (c Caller) MaySpeakFor(shard string) error {
	return OwnShard.check(c, "Check", &api.CheckRequest{Shard: shard})
}

func anyRequest(*fsm.Token, any) error { return nil }

func ownShard(token *fsm.Token, request any) error {
	var shard string // a request that names no shard is denied
	if named, ok := request.(interface{ GetShard() string }); ok {
		shard = named.GetShard()
	}
	prefix, isPrefix := strings.CutSuffix(token.Shard, "*")
	if shard != "" && (shard == token.Shard || (isPrefix && strings.HasPrefix(shard, prefix))) {
		return nil
	}
	return denied("%s may speak for shard %q, not for %.64q", token, token.Shard, shard)
}

func ownMission(token *fsm.Token, request any) error {
	if finish, ok := request.(*api.FinishMissionRequest); ok && finish.GetAll() {
		return denied("%s may not finish all missions; that takes an admin token", token)
	}
	return ownShard(token, request)
}

// MayOnlyAdd reports whether [OwnModules] forbids the caller to replace rules. A new
// version of a module may replace rules too, which only the registry can tell, so the
// service passes this on to it.
func (c Caller) MayOnlyAdd() bool {
	return c.Role == fsm.RoleShard && len(c.Token.Modules) == 0
}

// ownModules lets a token that names no modules register any module, but replace no
// rules. Rules apply on every shard, so changing them must be granted explicitly.
func ownModules(token *fsm.Token, request any) error {
	var modules []string
	var replace bool
	switch request := request.(type) {
	case *api.RegisterRangeRequest:
		modules = []string{request.GetModule()}
	case *api.AllocateRangeRequest:
		modules = []string{request.GetModule()}
	case *api.RegisterRPCRequest:
		modules = []string{request.GetModule()}
		replace = request.GetReplace()
	case *api.ApplyRequest:
		for _, module := range request.GetModules() {
			modules = append(modules, module.GetName())
		}
		replace = request.GetReplace()
	default:
		return denied("%s may not make a request whose modules are unknown", token)
	}
	if len(token.Modules) == 0 && replace {
		return denied("%s may not replace rules; that takes a token that names the module, or an admin token", token)
	}
	for _, module := range modules {
		if len(token.Modules) > 0 && !slices.Contains(token.Modules, module) {
			return denied("%s may not register module %.64q", token, module)
		}
	}
	return nil
}

func denied(format string, args ...any) error {
	return api.Errorf(api.CodePermissionDenied, format, args...)
}
