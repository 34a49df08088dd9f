package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service"
)

const defaultAuditEntries = 100

// Audit returns the latest entries of the audit trail.
func (s *Service) Audit(ctx context.Context, request *api.AuditRequest) (*api.AuditResponse, error) {
	if err := service.Optional("action", request.GetAction()); err != nil {
		return nil, err
	}
	limit := int(cmp.Or(request.GetLimit(), defaultAuditEntries))
	if limit < 0 {
		return nil, api.Errorf(api.CodeInvalidArgument, "limit must be positive, not %d", limit)
	}
	reply := &api.AuditResponse{Stale: !s.config.Cluster.CatchUp(ctx)}
	for _, entry := range slices.Backward(s.config.Cluster.State().Audit()) {
		if len(reply.GetEntries()) < limit && strings.HasPrefix(entry.Action, request.GetAction()) {
			reply.Entries = append(reply.Entries, &api.AuditEntry{
				Index: entry.Index, At: service.TimeText(entry.At), By: entry.By, From: entry.From, Action: entry.Action, Detail: entry.Detail,
			})
		}
	}
	return reply, nil
}
