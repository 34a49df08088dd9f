package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/tally"
	"github.com/shardwarden/shardwarden/internal/store/history"
)

const defaultTop, maxTop = 10, 100

// Top says who and what is refused most.
func (s *Service) Top(ctx context.Context, request *api.TopRequest) (*api.TopResponse, error) {
	window, err := windowOf(request.GetWindowSeconds())
	if err := cmp.Or(s.admitHistory(), err, within("limit", request.GetLimit(), maxTop)); err != nil {
		return nil, err
	}
	s.recorder.Settle(ctx)
	limit := int(cmp.Or(request.GetLimit(), defaultTop))
	leaders, traffic, err := s.History.Top(ctx, window, limit)
	if err != nil {
		return nil, s.storeError("history", err)
	}
	reply := &api.TopResponse{Rpcs: s.mostRefused(&traffic, limit), Since: timeText(traffic.Since), Now: timeText(traffic.Now), Dropped: traffic.Dropped}
	if reply.Players, err = s.offenders(ctx, leaders, traffic.Since); err != nil {
		return nil, s.storeError("history", err)
	}
	return reply, nil
}

func (s *Service) offenders(ctx context.Context, leaders []history.Leader, since time.Time) (offenders []*api.Offender, _ error) {
	var identities []string
	for _, leader := range leaders {
		identities = append(identities, leader.Identity)
	}
	pasts, _, err := s.History.Players(ctx, identities...)
	for i, past := range pasts {
		offender := &api.Offender{Identity: leaders[i].Identity, Aliases: past.Aliases, Refused: leaders[i].Refused}
		for _, alike := range past.Refusals {
			// A refusal is counted in the step in which it is written, a moment later.
			if alike.Blames() && since.Sub(alike.Last) < 2*time.Second && alike.Count > offender.GetMostly().GetCount() {
				offender.Mostly = s.refusalCount(&alike)
			}
		}
		offenders = append(offenders, offender)
	}
	return offenders, err
}

func (s *Service) mostRefused(traffic *history.Traffic, limit int) (most []*api.ReasonCount) {
	sums := map[tally.Verdict]int64{}
	for _, verdicts := range traffic.Steps {
		for verdict, count := range verdicts {
			sums[verdict] += count
		}
	}
	for verdict, count := range sums {
		if verdict.Reason != "" {
			most = append(most, &api.ReasonCount{RpcId: verdict.RPCID, Rpc: s.rpcName(verdict.RPCID), Reason: verdict.Reason, Shadow: verdict.Shadow, Count: count})
		}
	}
	slices.SortFunc(most, func(a, b *api.ReasonCount) int {
		return cmp.Or(cmp.Compare(b.GetCount(), a.GetCount()), cmp.Compare(a.GetRpcId(), b.GetRpcId()), cmp.Compare(a.GetReason(), b.GetReason()))
	})
	return most[:min(len(most), limit)]
}
