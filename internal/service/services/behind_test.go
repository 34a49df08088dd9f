package services

import (
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/cluster"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/service/catalog"
	"github.com/shardwarden/shardwarden/internal/shared/passed"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func errorOf[Reply any](_ Reply, err error) error { return err }

func TestANodeThatIsBehindCallsNothingUnregistered(t *testing.T) {
	t.Parallel()
	const unknownID = 1099
	ctx := t.Context()
	node := startNode(t, func(config *Config) { config.AllowOnStoreFailure = true })
	node.cluster.noLeader.Store(true)
	node.cluster.behind.Store(true)

	unknown := newCall(unknownID, "p1")
	wantReasons(t, node.check(t, emote, unknown, heal), "accepted", "unavailable", "accepted")
	send := &api.SendRequest{Shard: "eu", RequestId: "r1", Messages: []*api.Message{{RpcId: unknownID, Identities: []string{"p1"}}}}
	presented := &api.PresentedModule{Name: "Game", RpcFingerprints: []*api.RPCFingerprint{{Id: unknownID, Fingerprint: "f"}}}
	passedCall := passed.Append(nil, &passed.Call{RPCID: unknownID, Identity: "p1"})
	for name, err := range map[string]error{
		"a lone call":   errorOf(node.Checks.Check(ctx, &api.CheckRequest{Shard: "eu", Calls: []*api.Call{unknown}})),
		"a passed call": errorOf(node.Checks.CheckBatch(ctx, &api.CheckStreamRequest{Shard: "eu", Passed: passedCall})),
		"a message":     errorOf(node.Messaging.Send(ctx, send)),
		"a handshake":   errorOf(node.Catalog.Handshake(ctx, &api.HandshakeRequest{Modules: []*api.PresentedModule{presented}})),
		"a definition":  errorOf(node.Catalog.GetRPC(ctx, &api.GetRPCRequest{Id: unknownID})),
		"a module":      errorOf(node.Catalog.Dump(ctx, &api.DumpRequest{Module: "New"})),
		"a history":     errorOf(node.Catalog.ModuleHistory(ctx, &api.ModuleHistoryRequest{Module: "New"})),
		"a name":        errorOf(service.ParseRPC(ctx, node.cluster, "Game.New")),
	} {
		t.Run(name, func(t *testing.T) { wantCode(t, err, api.CodeUnavailable) })
	}

	// No registry has the id 0, so such a message fails alone.
	_, err := node.Messaging.Send(ctx, &api.SendRequest{Shard: "eu", Messages: []*api.Message{{Identities: []string{"p1"}}}})
	testkit.Must(t, err)

	// Without a leader, a node that knows of nothing newer trusts its own copy.
	node.cluster.behind.Store(false)
	wantReasons(t, node.check(t, unknown), "unregistered")
	reply, err := node.Messaging.Send(ctx, send)
	testkit.Must(t, err)
	if reason := reply.GetResults()[0].GetReason(); reason != "unregistered" {
		t.Errorf("the retry of the message got %q", reason)
	}
}

func TestAStuckNodeSendsThoseWhoCopyItsRegistryElsewhere(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	node := startNode(t)
	updates := 0
	getStuck := func(catalog.Listing) error {
		updates++
		node.Lifecycle.SetProblems(cluster.Problems{Behind: "stuck"})
		return nil
	}
	for range 2 {
		wantCode(t, node.Catalog.WatchRegistry(ctx, &api.WatchRegistryRequest{}, getStuck), api.CodeUnavailable)
	}
	if updates != 1 || ctx.Err() != nil {
		t.Errorf("two watches got %d updates: %v", updates, ctx.Err())
	}
	wantCode(t, errorOf(node.Catalog.Dump(ctx, &api.DumpRequest{})), api.CodeUnavailable)
	wantCode(t, errorOf(node.Catalog.ListModules(ctx, &api.ListModulesRequest{})), api.CodeUnavailable)

	node.Lifecycle.SetProblems(cluster.Problems{})
	testkit.Must(t, errorOf(node.Catalog.Dump(ctx, &api.DumpRequest{})))
}

func TestWhatEachProblemStops(t *testing.T) {
	t.Parallel()
	type state struct{ healthy, following, answers bool }
	lifecycle := service.NewLifecycle(nodeID)
	lifecycle.Open()
	for _, step := range []struct {
		problems cluster.Problems
		want     state
	}{
		{cluster.Problems{Disputed: "x"}, state{true, true, true}},
		{cluster.Problems{Disk: "x"}, state{false, true, true}},
		{cluster.Problems{Behind: "x"}, state{false, false, true}},
		{cluster.Problems{}, state{true, true, true}},
		{cluster.Problems{Diverged: "x"}, state{false, true, false}},
	} {
		lifecycle.SetProblems(step.problems)
		got := state{lifecycle.Healthy() == nil, lifecycle.Following() == nil, lifecycle.CaughtUp() == nil}
		if got != step.want || (lifecycle.Ready() == nil) != got.answers {
			t.Errorf("%+v: got %+v, and Ready says %v", step.problems, got, lifecycle.Ready())
		}
	}
}
