package chaos

import (
	"context"
	"fmt"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/registry"
)

// In each contest two modules want overlapping ranges, and the same id in them.
const (
	firstContestID = 100_000
	idsPerContest  = 10
	// turnsPerContest keeps the search for an order short.
	turnsPerContest = 16
)

func contestID(contest int) int32 {
	return int32(firstContestID + contest*idsPerContest) //nolint:gosec // a run has a few thousand
}

func contestsIn(dump *api.DumpResponse) map[int]history.Registered {
	contests := map[int]history.Registered{}
	for _, module := range dump.GetModules() {
		for _, def := range module.GetRpcs() {
			if def.GetId() >= firstContestID {
				contests[int(def.GetId()-firstContestID)/idsPerContest] = history.Registered{Module: module.GetName(), Value: def.GetMinIntervalMs()}
			}
		}
	}
	return contests
}

// contest takes one turn, a read or a registration, through one node.
func (s *shards) contest(ctx context.Context, n *node) {
	contest := int(s.turns.Add(1) / turnsPerContest)
	if roll(2) == 0 {
		s.register(ctx, n, contest)
	} else {
		s.read(ctx, n, contest)
	}
}

// readLatest never waits for a write, and so goes on asking a deposed leader for
// what its successor has just acknowledged.
func (s *shards) readLatest(ctx context.Context, n *node) {
	s.read(ctx, n, int(s.lastAcknowledged.Load()))
}

func (s *shards) read(ctx context.Context, n *node, contest int) {
	start, reply := s.now(), &api.GetRPCResponse{}
	if err := n.post(ctx, "/v1/rpcs/get", &api.GetRPCRequest{Id: contestID(contest)}, reply); err == nil && !reply.GetStale() {
		found := history.Registered{Module: reply.GetRpc().GetModule(), Value: reply.GetRpc().GetMinIntervalMs()}
		record(s.recorder, &s.history.Reads, history.Read{Span: s.since(start), Contest: contest, Registered: found})
	}
}

func (s *shards) register(ctx context.Context, n *node, contest int) {
	id, rival := contestID(contest), pick([]int32{0, 1})
	attempt := history.Registration{Contest: contest, Replace: roll(2) == 0}
	attempt.Module, attempt.Value = fmt.Sprintf("Rival%d-%d", rival, contest), int64(1+roll(1000))
	request := &api.ApplyRequest{Replace: attempt.Replace, Modules: []*api.Module{{
		Name: attempt.Module, Range: &api.Range{Min: id - rival, Max: id + 1 - rival},
		Rpcs: []*api.Definition{{Name: "Prize", Id: id, Direction: string(registry.ClientToServer), MinIntervalMs: attempt.Value}},
	}}}

	start, reply := s.now(), &api.ApplyResponse{}
	switch err := n.post(ctx, "/v1/registry/apply", request, reply); {
	case err == nil && len(reply.GetChanges()) == 0:
		attempt.Outcome = string(registry.Unchanged)
	case err == nil:
		attempt.Outcome = reply.GetChanges()[0].GetOutcome()
	case api.AsError(err).GetCode() == string(registry.RangeOverlap):
		attempt.Outcome = history.Refused
	}
	if attempt.Span = s.since(start); attempt.Outcome != history.Unknown {
		s.lastAcknowledged.Store(int64(contest))
	}
	record(s.recorder, &s.history.Registrations, attempt)
}
