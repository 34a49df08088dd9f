package access

import (
	"slices"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
)

// A rule says who, besides an admin, may ask for an operation.
type rule struct {
	// open needs no token at all.
	open bool
	read bool
	// shard judges a shard token's request. If it is nil, none may ask.
	shard func(token *fsm.Token, request any) error
}

var (
	everyone = rule{open: true, read: true, shard: anything}
	anyToken = rule{read: true, shard: anything}
	readers  = rule{read: true}
	admins   = rule{}
)

// operations is the whole policy, for every door. Nobody may ask for what it does
// not list. Our own methods go by their short names.
var operations = map[string]rule{
	"RegisterRange": {shard: ownModules},
	"RegisterRPC":   {shard: ownModules},
	"Apply":         {shard: ownModules},
	"GetRPC":        anyToken,
	"Dump":          anyToken,
	"WatchRegistry": anyToken,

	"Check":                {shard: ownShard},
	"CheckStream":          {shard: ownShard},
	"ReportPayloadFailure": {shard: ownShard},
	"Connect":              {shard: ownShard},
	"Disconnect":           {shard: ownShard},
	"ShouldSend":           {shard: ownShard, read: true},
	"MarkSent":             {shard: ownShard},
	"Claim":                {shard: ownShard},
	"Release":              {shard: ownShard},
	"FinishMission":        {shard: ownMission},
	"Heartbeat":            {shard: ownShard},
	"PlayerBatch":          {shard: ownShard},
	"Sync":                 {shard: ownShard},
	"SyncStream":           {shard: ownShard},
	"WatchEvents":          anyToken,

	"SuggestRange":   anyToken,
	"AllocateRange":  {shard: ownModules},
	"Diff":           anyToken,
	"Handshake":      anyToken,
	"ListModules":    anyToken,
	"SearchRPCs":     anyToken,
	"ModuleHistory":  readers,
	"RollBackModule": admins,
	"PurgeModule":    admins,

	"Send":          {shard: ownShard},
	"Receive":       {shard: ownShard},
	"ReceiveStream": {shard: ownShard},
	"HandBack":      {shard: ownShard},

	"GetPlayer":      readers,
	"ClearPlayer":    admins,
	"ListShards":     readers,
	"ReportVerdicts": {shard: ownShard},
	"Top":            readers,
	"Traffic":        readers,
	"Tail":           readers,

	"ClusterStatus": anyToken, // clients find the nodes by it
	"Diagnose":      readers,
	"RemoveMember":  admins,
	"StepDown":      admins,
	"Backup":        admins,
	"Restore":       admins,

	"Whoami":      anyToken,
	"CreateToken": admins,
	"ListTokens":  admins,
	"RevokeToken": admins,
	"Audit":       admins,

	"Livez":   everyone,
	"Readyz":  everyone,
	"Metrics": readers,

	"/grpc.health.v1.Health/Check":                                   everyone,
	"/grpc.health.v1.Health/List":                                    anyToken,
	"/grpc.health.v1.Health/Watch":                                   anyToken,
	"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo":      anyToken,
	"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": anyToken,
}

// IsOpen reports whether an operation needs no token.
func IsOpen(operation string) bool { return operations[operation].open }

func anything(*fsm.Token, any) error { return nil }

func ownShard(token *fsm.Token, request any) error {
	var shard string // a request that names none is nobody's own
	if named, ok := request.(interface{ GetShard() string }); ok {
		shard = named.GetShard()
	}
	return speaksFor(token, shard)
}

func ownMission(token *fsm.Token, request any) error {
	if finish, ok := request.(*api.FinishMissionRequest); ok && finish.GetAll() {
		return denied("%s may not finish all missions; that takes an admin token", token)
	}
	return ownShard(token, request)
}

// MayOnlyAdd is true of a caller whom ownModules lets replace no rules. Only the
// registry can tell whether a version would, so the service hands this on to it.
func (c Caller) MayOnlyAdd() bool {
	return c.Role == fsm.RoleShard && len(c.Token.Modules) == 0
}

// ownModules lets a token without modules register any, but replace none: new
// rules hold on every shard, so nobody gets to change them by default.
func ownModules(token *fsm.Token, request any) error {
	var modules []string
	var replace bool
	switch request := request.(type) {
	case *api.RegisterRangeRequest:
		modules = []string{request.GetModule()}
	case *api.AllocateRangeRequest:
		modules = []string{request.GetModule()}
	case *api.RegisterRPCRequest:
		modules, replace = []string{request.GetModule()}, request.GetReplace()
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
