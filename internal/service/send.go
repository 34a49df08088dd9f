package service

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service/relay"
	"github.com/shardwarden/shardwarden/internal/shared/sending"
	"github.com/shardwarden/shardwarden/registry"
)

// Send puts messages into the inboxes of the shards that hold their targets.
func (s *Service) Send(ctx context.Context, request *api.SendRequest) (*api.SendResponse, error) {
	if err := s.admit(need("shard", request.GetShard()), optional("request_id", request.GetRequestId())); err != nil {
		return nil, err
	}
	if count := len(request.GetMessages()); count > sending.MaxList {
		return nil, api.Errorf(api.CodeLimitExceeded, "messages has %d entries; the limit is %d", count, sending.MaxList)
	}
	reply, err := s.relay.Send(detach(ctx), request, func(name string) ([]relay.Ruling, error) { return s.judgeMessages(ctx, request, name) })
	return reply, s.relayError("send", err)
}

func (s *Service) judgeMessages(ctx context.Context, request *api.SendRequest, name string) ([]relay.Ruling, error) {
	messages, view := request.GetMessages(), s.Cluster.State().Registry
	if slices.ContainsFunc(messages, func(m *api.Message) bool { return view.Definition(m.GetRpcId()) == nil }) {
		view, _ = s.currentRegistry(ctx)
	}
	rulings, check := make([]relay.Ruling, len(messages)), &api.CheckRequest{Shard: request.GetShard()}
	var relayed []*relay.Ruling
	for i, message := range messages {
		def := view.Definition(message.GetRpcId())
		if reason, why := sending.Judge(def, message); reason != "" {
			rulings[i] = relay.Ruling{Reason: string(reason), Message: why}
			continue
		}
		rulings[i].ToPlayers = def.Direction == registry.ServerToAllClients
		if message.GetCall() != nil && !message.GetChecked() {
			call := proto.CloneOf(message.GetCall())
			call.RpcId, call.CallId = def.ID, cmp.Or(call.GetCallId(), name+"."+strconv.Itoa(i))
			check.Calls, relayed = append(check.Calls, call), append(relayed, &rulings[i])
		}
	}
	if err := s.checkRelays(ctx, check, relayed); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(rulings, func(r relay.Ruling) bool { return r.Reason != "" }); i >= 0 {
		s.Warn("message refused", api.Errorf(rulings[i].Reason, "shard %q: %s", request.GetShard(), rulings[i].Message))
	}
	return rulings, nil
}

func (s *Service) checkRelays(ctx context.Context, check *api.CheckRequest, rulings []*relay.Ruling) error {
	if len(rulings) == 0 {
		return nil
	}
	reply, err := s.Check(ctx, check)
	for i, verdict := range reply.GetVerdicts() {
		if verdict.GetReason() == string(registry.Unavailable) {
			return api.Errorf(api.CodeUnavailable, "%s", verdict.GetMessage()) // which a retry mends, unlike a pinned refusal
		}
		if !verdict.GetAccepted() {
			*rulings[i] = relay.Ruling{Reason: verdict.GetReason(), Message: verdict.GetMessage(), RetryAfterMS: verdict.GetRetryAfterMs()}
		}
	}
	return err
}
