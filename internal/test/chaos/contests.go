package chaos

import (
	"context"
	"fmt"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/registry"
)

// A contest is two rival modules that try to register overlapping ranges and the same
// RPC id, while others read that id. The judge checks each contest for linearizability.
const (
	firstContestID = 100_000
	idsPerContest  = 10
	// operationsPerContest keeps the linearizability check quick.
	operationsPerContest = 16
)

const scratchID = 2000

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

// contest sends one read or one registration of the current contest to a node.
func (w *workload) contest(ctx context.Context, n *node) {
	contest := int(w.contestOperations.Add(1) / operationsPerContest)
	if randomInt(2) == 0 {
		w.register(ctx, n, contest)
	} else {
		w.read(ctx, n, contest)
	}
}

// readLatest reads the contest that was written last. Its loop never blocks in a write,
// so it keeps asking a deposed leader for what the new leader has just acknowledged.
func (w *workload) readLatest(ctx context.Context, n *node) {
	w.read(ctx, n, int(w.lastAcknowledged.Load()))
}

func (w *workload) read(ctx context.Context, n *node, contest int) {
	start := w.now()
	reply := &api.GetRPCResponse{}
	if err := n.post(ctx, "/v1/rpcs/get", &api.GetRPCRequest{Id: contestID(contest)}, reply); err == nil && !reply.GetStale() {
		found := history.Registered{Module: reply.GetRpc().GetModule(), Value: reply.GetRpc().GetMinIntervalMs()}
		record(w.recorder, &w.history.Reads, history.Read{Span: w.since(start), Contest: contest, Registered: found})
	}
}

// checkLatest calls the RPC that was registered last, which a node that is behind lacks.
func (w *workload) checkLatest(ctx context.Context, n *node) {
	contest := int(w.lastAcknowledged.Load())
	start := w.now()
	call := &api.Call{RpcId: contestID(contest), Sender: &api.Sender{Identity: "early-adopter"}}
	reply := &api.CheckResponse{}
	err := n.post(ctx, "/v1/check", &api.CheckRequest{Shard: "http-" + n.ID, Calls: []*api.Call{call}}, reply)
	if err != nil || len(reply.GetVerdicts()) != 1 {
		return
	}
	unregistered := reply.GetVerdicts()[0].GetReason() == string(registry.Unregistered)
	record(w.recorder, &w.history.FirstCalls, history.FirstCall{Span: w.since(start), Node: n.ID, Contest: contest, Unregistered: unregistered})
}

// write changes a definition outside the contests. It must be a change, or no log entry is needed.
func (w *workload) write(ctx context.Context, n *node) error {
	request := &api.ApplyRequest{Replace: true, Modules: []*api.Module{{
		Name: "Scratch", Range: &api.Range{Min: scratchID, Max: scratchID},
		Rpcs: []*api.Definition{{Name: "Scratch", Id: scratchID, Direction: string(registry.ClientToServer), MinIntervalMs: w.serial.Add(1)}},
	}}}
	return n.post(ctx, "/v1/registry/apply", request, &api.ApplyResponse{})
}

func (w *workload) register(ctx context.Context, n *node, contest int) {
	id := contestID(contest)
	rival := pick([]int32{0, 1})
	attempt := history.Registration{Contest: contest, Replace: randomInt(2) == 0}
	attempt.Module = fmt.Sprintf("Rival%d-%d", rival, contest)
	attempt.Value = int64(1 + randomInt(1000))
	request := &api.ApplyRequest{Replace: attempt.Replace, Modules: []*api.Module{{
		Name: attempt.Module, Range: &api.Range{Min: id - rival, Max: id + 1 - rival},
		Rpcs: []*api.Definition{{Name: "Prize", Id: id, Direction: string(registry.ClientToServer), MinIntervalMs: attempt.Value}},
	}}}

	start := w.now()
	reply := &api.ApplyResponse{}
	switch err := n.post(ctx, "/v1/registry/apply", request, reply); {
	case err == nil && len(reply.GetChanges()) == 0:
		attempt.Outcome = string(registry.Unchanged)
	case err == nil:
		attempt.Outcome = reply.GetChanges()[0].GetOutcome()
	case api.AsError(err).GetCode() == string(registry.RangeOverlap):
		attempt.Outcome = history.Refused
	}
	attempt.Span = w.since(start)
	if attempt.Outcome != history.Unknown {
		w.lastAcknowledged.Store(int64(contest))
	}
	record(w.recorder, &w.history.Registrations, attempt)
}
