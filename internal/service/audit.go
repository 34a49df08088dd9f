package service

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
)

const defaultAuditEntries = 100

// Audit returns the latest entries of the audit trail.
func (s *Service) Audit(ctx context.Context, request *api.AuditRequest) (*api.AuditResponse, error) {
	if err := s.admit(optional("action", request.GetAction())); err != nil {
		return nil, err
	}
	limit := int(cmp.Or(request.GetLimit(), defaultAuditEntries))
	if limit < 0 {
		return nil, api.Errorf(api.CodeInvalidArgument, "limit must be positive, not %d", limit)
	}
	reply := &api.AuditResponse{Stale: !s.Cluster.CatchUp(ctx)}
	for _, entry := range slices.Backward(s.Cluster.State().Audit()) {
		if len(reply.GetEntries()) < limit && strings.HasPrefix(entry.Action, request.GetAction()) {
			reply.Entries = append(reply.Entries, &api.AuditEntry{
				Index: entry.Index, At: timeText(entry.At), By: entry.By, From: entry.From, Action: entry.Action, Detail: entry.Detail,
			})
		}
	}
	return reply, nil
}

// note audits something that was done outside the replicated state. It is done,
// so a failure to record it fails nothing.
func (s *Service) note(ctx context.Context, action, detail string) {
	if _, err := s.commit(detach(ctx), fsm.Command{Note: &fsm.Note{Action: action, Detail: detail}}); err != nil {
		s.Logger.Warn("could not add to the audit trail", "action", action, "detail", detail, "because", err)
	}
}
