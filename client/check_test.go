package client_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/shared/passed"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

func useFrom(distance float64) registry.Call {
	return registry.Call{
		RPCID:  use,
		Sender: registry.Sender{Identity: "p", Player: registry.Player{Identity: "p", Alive: true, Position: registry.At(distance, 0, 0)}},
		Target: registry.Target{Kinds: []string{"Item", "crate"}, Owner: "p", Position: registry.At(0, 0, 0)},
	}
}

// Not parallel: it counts the allocations of the whole process.
func TestStatelessRulesNeedNoNodeAndNoAllocation(t *testing.T) {
	running := testnode.Start(t, node.Config{})
	shard := dial(t, client.Config{Servers: []string{running.Address()}})
	running.Kill()
	for distance, wanted := range map[float64]registry.Reason{3: "", 4: registry.TooFar} {
		prepared, ctx := useFrom(distance), t.Context()
		var verdict client.Verdict
		allocations := testing.AllocsPerRun(10_000, func() {
			call := prepared // on the stack, unless Check lets it escape
			verdict = shard.Check(ctx, &call)
		})
		testkit.Must(t, reasonIs(verdict, wanted))
		if allocations != 0 {
			t.Errorf("%v took %v allocations", verdict, allocations)
		}
	}
	if got := shard.Refusals(); len(got) != 1 || got[registry.TooFar] != 10_001 {
		t.Errorf("refusals: %v", got)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	verdicts := shard.CheckAll(ctx, []registry.Call{*callOf(loot, "p"), useFrom(1), *callOf(99, "p")})
	for i, wanted := range []registry.Reason{registry.Unavailable, "", registry.Unavailable} {
		testkit.Must(t, reasonIs(verdicts[i], wanted))
	}
}

func TestVerdictsAreThoseOfTheNode(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	shard := dial(t, client.Config{Servers: []string{address}})
	random := rand.New(rand.NewPCG(1, 2))
	flaws := []func(*registry.Call){
		func(c *registry.Call) { c.RPCID = []int32{ping, config, 99}[random.IntN(3)] },
		func(c *registry.Call) { c.Side = []registry.Side{"CLIENT", "both"}[random.IntN(2)] },
		func(c *registry.Call) { c.RPCID, c.Side = config, registry.Client },
		func(c *registry.Call) { c.Singleplayer = true },
		func(c *registry.Call) {
			c.Sender.Identity = []string{"", "q", strings.Repeat("x", 257)}[random.IntN(3)]
		},
		func(c *registry.Call) { c.Sender.Player.Alive = false },
		func(c *registry.Call) { c.Target.Kinds = nil },
		func(c *registry.Call) { c.Target.Owner = "q" },
		func(c *registry.Call) {
			c.Target.Position = []registry.Position{{}, registry.At(math.NaN(), 0, 0)}[random.IntN(2)]
		},
	}
	calls, request := make([]registry.Call, 1000), &api.CheckRequest{Shard: "eu"}
	for i := range calls {
		calls[i] = useFrom(4 * random.Float64())
		for range random.IntN(3) {
			flaws[random.IntN(len(flaws))](&calls[i])
		}
		request.Calls = append(request.Calls, api.FromCall(&calls[i]))
	}
	reply, err := api.NewShardwardenClient(testnode.Dial(t, testnode.GRPCAddress(t, address))).Check(testkit.Context(t), request)
	testkit.Must(t, err)
	seen := map[registry.Reason]bool{}
	for i, ours := range shard.CheckAll(testkit.Context(t), calls) {
		theirs := reply.GetVerdicts()[i]
		seen[ours.Reason] = true
		if ours.Accepted != theirs.GetAccepted() || string(ours.Reason) != theirs.GetReason() || ours.Message() != theirs.GetMessage() {
			t.Fatalf("%+v: the client says %v, the node %v", calls[i], ours, theirs)
		}
	}
	if len(seen) != 12 {
		t.Errorf("want an acceptance and all eleven stateless reasons, got %v", seen)
	}
}

func TestConcurrentChecksShareMessages(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	proxy := testkit.Proxy(t, testnode.GRPCAddress(t, address))
	shard := dial(t, client.Config{GRPCServers: []string{proxy.Address()}})
	proxy.Set(rig.Fault{Delay: 20 * time.Millisecond}) // so that callers do wait at the same moment

	const players = 200
	verdicts, ctx := make([]client.Verdict, 2*players), testkit.Context(t)
	var callers sync.WaitGroup
	for i := range verdicts {
		callers.Go(func() { verdicts[i] = shard.Check(ctx, callOf(loot, fmt.Sprint(i/2))) })
	}
	callers.Wait()
	for i := 0; i < len(verdicts); i += 2 {
		one, other := verdicts[i], verdicts[i+1]
		if one.Accepted == other.Accepted || one.Reason+other.Reason != registry.RateLimited || one.RetryAfter+other.RetryAfter < 59*time.Minute {
			t.Fatalf("the two calls of player %d: %v; %v", i/2, one, other)
		}
	}
	if messages := testnode.Metric(t, address, "requests_total", `operation="CheckStream"`); messages == 0 || messages > players {
		t.Errorf("%d checks took %v messages", len(verdicts), messages)
	}
}

func TestCheckAllKeepsOrderPastEveryLimitOfOneRequest(t *testing.T) {
	t.Parallel()
	shard := dial(t, client.Config{Servers: []string{startTestNode(t)}})
	kinds := make([]string, 64)
	for i := range kinds {
		kinds[i] = strings.Repeat("k", 256)
	}
	var calls []registry.Call
	for i := range 2100 {
		call := *callOf(loot, fmt.Sprint(i))
		if i < 200 { // over 6 MiB together
			call.Target.Kinds = kinds
		}
		calls = append(calls, call, useFrom(9), call)
	}
	for i, verdict := range shard.CheckAll(testkit.Context(t), calls) {
		testkit.Must(t, reasonIs(verdict, []registry.Reason{"", registry.TooFar, registry.RateLimited}[i%3]))
	}
}

func TestTextThatGRPCCannotCarryHarmsNoOtherCall(t *testing.T) {
	t.Parallel()
	shard := dial(t, client.Config{Servers: []string{startTestNode(t)}})
	check(t, shard, callOf(loot, "\xff"), registry.InvalidCall)
	check(t, shard, callOf(99, "\xff"), registry.InvalidCall)
	check(t, shard, callOf(loot, "p"), "")
	ctx, stay := testkit.Context(t), client.Stay{Identity: "\xff"}
	for name, err := range map[string]error{
		"Connect":              errorOf(shard.Connect(ctx, "p", client.ConnectOptions{Claim: []string{"\xff"}})),
		"Disconnect":           errorOf(shard.Disconnect(ctx, stay)),
		"Claim":                errorOf(shard.Claim(ctx, stay, "Mod")),
		"ShouldSend":           errorOf(shard.ShouldSend(ctx, stay, "Mod")),
		"MarkSent":             shard.MarkSent(ctx, stay, "Mod"),
		"Unmark":               shard.Unmark(ctx, stay, "Mod"),
		"ReportPayloadFailure": shard.ReportPayloadFailure(ctx, ping, "\xff"),
		"Apply":                errorOf(shard.Apply(ctx, manifest(registry.Definition{Name: "\xff"}), registry.ApplyOptions{})),
	} {
		if got := api.AsError(err); got.GetCode() != api.CodeInvalidArgument || !strings.Contains(got.GetMessage(), "UTF-8") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// A client's copy of the registry may be a moment behind.
func TestNodeRefusesPassedCallsThatAreRetiredOrMalformed(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	gone := plainRPC(onTrial)
	gone.Retired, gone.Shadow = true, true
	apply(t, dial(t, client.Config{Servers: []string{address}}), gone)
	stream, err := api.NewShardwardenClient(testnode.Dial(t, testnode.GRPCAddress(t, address))).CheckStream(testkit.Context(t))
	testkit.Must(t, err)
	calls := passed.Append(nil, &passed.Call{RPCID: onTrial, Identity: "p"})
	testkit.Must(t, stream.Send(&api.CheckStreamRequest{Shard: "eu", Passed: passed.Append(calls, &passed.Call{RPCID: loot, Identity: "p", Method: "\xfd"})}))
	reply, err := stream.Recv()
	testkit.Must(t, err)
	var got []string
	for _, exception := range reply.GetExceptions() {
		got = append(got, exception.GetVerdict().GetReason()+": "+exception.GetVerdict().GetMessage())
	}
	if fmt.Sprint(got) != "[retired: Mod.Rpc10 is retired invalid_call: method is not valid UTF-8]" {
		t.Errorf("got %v", reply)
	}
}
