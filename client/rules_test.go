package client_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/shared/passed"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

const onTrial, enforced = 10, 11

// twins differ only in that the first is in shadow.
func twins() []registry.Definition {
	strict := plainRPC(enforced)
	strict.MinIntervalMS, strict.Burst, strict.RateScope, strict.RequireAliveSender = 3_600_000, 2, registry.ScopeIdentity, true
	trial := strict
	trial.Name, trial.ID, trial.Shadow = "Trial", onTrial, true
	return []registry.Definition{trial, strict}
}

func living(id int32, method, target string) registry.Call {
	return registry.Call{RPCID: id, Method: method, Sender: registry.Sender{Identity: "p", Player: registry.Player{Alive: true}}, Target: registry.Target{ID: target}}
}

func wantShadowed(t *testing.T, verdict client.Verdict, wanted registry.Reason) {
	t.Helper()
	if !verdict.Accepted || !verdict.Shadowed || verdict.Reason != "" || verdict.RetryAfter != 0 || verdict.Enforced().Reason != wanted {
		t.Errorf("got %v, want %s in shadow", verdict, wanted)
	}
}

func TestShadowReportsWhatEnforcingGives(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{}).Address()
	shard := dial(t, client.Config{Servers: []string{address}})
	apply(t, shard, twins()...)
	story := func(id int32) []client.Verdict {
		dead := *callOf(id, "p")
		return shard.CheckAll(testkit.Context(t), []registry.Call{
			dead, dead, living(id, "", "a"), living(id, "", "b"), living(id, "", "c"), living(id, "Open", "c"),
		})
	}
	trial, strict := story(onTrial), story(enforced)
	for i, wanted := range []registry.Reason{registry.NotAlive, registry.NotAlive, "", "", registry.RateLimited, ""} {
		testkit.Must(t, reasonIs(strict[i], wanted))
		testkit.Must(t, reasonIs(trial[i].Enforced(), wanted))
		if wanted != "" {
			wantShadowed(t, trial[i], wanted)
		}
	}
	said := regexp.MustCompile(`^accepted in shadow; would be rate_limited: Mod.Trial: \d+ ms of min_interval_ms 3600000 are left for any target; the burst of 2 is used up$`)
	if wait := trial[4].Enforced().RetryAfter; wait < 59*time.Minute || wait > time.Hour || !said.MatchString(trial[4].String()) {
		t.Errorf("got %v, with a wait of %v", trial[4], wait)
	}
	if got := fmt.Sprint(shard.Refusals(), shard.ShadowRefusals()); got != "map[not_alive:2] map[not_alive:2]" {
		t.Errorf("the client counts %s", got)
	}
	counted := []float64{
		testnode.Metric(t, address, "verdicts_total", `rpc="Mod.Trial"`),
		testnode.Metric(t, address, "verdicts_total", `rpc="Mod.Trial"`, `reason="accepted"`),
		testnode.Metric(t, address, "shadow_refusals_total"),
		testnode.Metric(t, address, "shadow_refusals_total", `rpc="Mod.Trial"`, `reason="rate_limited"`),
	}
	if fmt.Sprint(counted) != "[4 4 1 1]" {
		t.Errorf("the node counts %v", counted)
	}
	tooLong := living(onTrial, strings.Repeat("m", 257), "")
	check(t, shard, &tooLong, registry.InvalidCall)
}

// checkTwins expects calls of both, side by side in one batch, to meet reason.
func checkTwins(t *testing.T, shard *client.Client, reason registry.Reason) {
	t.Helper()
	verdicts := shard.CheckAll(testkit.Context(t), slices.Repeat([]registry.Call{living(onTrial, "", ""), living(enforced, "", "")}, 2))
	for i := 0; i < len(verdicts); i += 2 {
		wantShadowed(t, verdicts[i], reason)
		testkit.Must(t, reasonIs(verdicts[i+1], reason))
	}
}

func TestShadowWaivesTooManyIntervals(t *testing.T) {
	t.Parallel()
	shard := dial(t, client.Config{Servers: []string{testnode.Start(t, node.Config{}).Address()}})
	apply(t, shard, twins()...)
	filling := make([]registry.Call, 4096)
	for i := range filling {
		filling[i] = living(loot, "", fmt.Sprint(i))
	}
	shard.CheckAll(testkit.Context(t), filling)
	checkTwins(t, shard, registry.TooManyIntervals)
}

func TestShadowWaivesADeadStore(t *testing.T) {
	t.Parallel()
	redis := testkit.Redis(t)
	address := testnode.Start(t, node.Config{Redis: redisconn.Config{URL: redis.URL()}, Store: connstate.Config{Timeout: time.Second}}).Address()
	shard := dial(t, client.Config{Servers: []string{address}, Timeout: 3 * time.Second}) // for which the enforced call is repeated
	apply(t, shard, twins()...)
	redis.Close()
	checkTwins(t, shard, registry.Unavailable)
	if got := testnode.Metric(t, address, "store_errors_total", `operation="check"`); got < 4 {
		t.Errorf("%v store errors are counted", got)
	}
}

// Not parallel: it counts the allocations of the whole process.
func TestShadowNeedsNoNodeAndNoAllocation(t *testing.T) {
	running := testnode.Start(t, node.Config{})
	shard := dial(t, client.Config{Servers: []string{running.Address()}})
	apply(t, shard, twins()...)
	running.Kill()
	var verdict client.Verdict
	dead, ctx := callOf(onTrial, "p"), t.Context()
	if allocations := testing.AllocsPerRun(10_000, func() { verdict = shard.Check(ctx, dead) }); allocations != 0 {
		t.Errorf("%v took %v allocations", verdict, allocations)
	}
	wantShadowed(t, verdict, registry.NotAlive)

	ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	verdicts := shard.CheckAll(ctx, []registry.Call{living(onTrial, "", ""), living(enforced, "", ""), living(onTrial, "", "")})
	wantShadowed(t, verdicts[0], registry.Unavailable)
	testkit.Must(t, reasonIs(verdicts[1], registry.Unavailable))
	if got := fmt.Sprint(shard.Refusals(), shard.ShadowRefusals()); got != "map[unavailable:1] map[not_alive:10001 unavailable:2]" {
		t.Errorf("the client counts %s", got)
	}
}

// A client's copy of the registry may be a moment behind.
func TestNodeRefusesPassedCallsThatAreRetiredOrMalformed(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{}).Address()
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
