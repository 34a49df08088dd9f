package transport

import (
	"context"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/service/catalog"
	"github.com/shardwarden/shardwarden/internal/service/insight"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
)

// reserveReply waits for the memory of a reply that may be far larger than its request.
func (a *API) reserveReply(ctx context.Context, op *Operation, request proto.Message) (limits.Share, error) {
	if !op.largeReply {
		return limits.Share{}, nil
	}
	weight := limits.ReplyWeight(replyItems(a.Guard.Cluster.State(), request))
	return a.Memory.Replies.Take(ctx, access.CallerOf(ctx).ID(), weight)
}

// replyItems estimates how many items a reply lists, beyond what its request's weight covers.
func replyItems(state *fsm.State, request proto.Message) (items int) {
	view := state.Registry
	switch request := request.(type) {
	case *api.ApplyRequest:
		for _, module := range request.GetModules() {
			// These take a few bytes in the request, and each may become a change.
			items += len(module.GetReservedIds()) + len(module.GetRetire())
			if module.GetVersion() > 0 { // it retires the RPCs that it omits
				registered, _ := view.Summary(module.GetName())
				items += max(0, registered.RPCs-registered.Retired-len(module.GetRpcs()))
			}
		}
	case *api.DiffRequest:
		// An item takes a few bytes of text, and each alias may repeat all of them.
		const bytesPerItem = 8
		text := request.GetManifest()
		items = view.Len() + min(len(text)/bytesPerItem*(1+strings.Count(text, "*")), maxReplyItems)
	case *api.HandshakeRequest:
		for _, module := range request.GetModules() {
			items += catalog.ModuleItems(view, module.GetName())
		}
	case *api.ListModulesRequest:
		if request.GetFingerprint() != view.Fingerprint() {
			items = catalog.RegistryItems(view) - view.Len()
		}
	case *api.ModuleHistoryRequest:
		items = catalog.ModuleItems(view, request.GetModule()) + state.Chronicle.Items(request.GetModule())
	case *api.RollBackModuleRequest:
		items = catalog.ModuleItems(view, request.GetModule())
	case *api.PurgeModuleRequest:
		items = catalog.ModuleItems(view, request.GetModule())
	case *api.ListShardsRequest:
		if request.GetAll() {
			items = insight.MaxShards
		}
	case *api.BackupRequest:
		items = catalog.RegistryItems(view) + tokenItems(state)
	case *api.ListTokensRequest:
		items = tokenItems(state)
	case *api.AuditRequest:
		items = min(int(request.GetLimit()), len(state.Audit()))
	}
	return min(items, maxReplyItems)
}

// maxReplyItems is more than any budget holds. It keeps an estimate from overflowing.
const maxReplyItems = 1 << 20

func tokenItems(state *fsm.State) (items int) {
	for _, token := range state.Tokens.All() {
		items += 1 + len(token.Modules)
	}
	return items
}
