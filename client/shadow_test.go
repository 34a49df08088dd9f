package client_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

const onTrial, enforced = 10, 11

// twins differ only in that the first is in shadow.
func twins() []registry.Definition {
	strict := plainRPC(enforced)
	strict.MinIntervalMS = 3_600_000
	strict.Burst = 2
	strict.RateScope = registry.ScopeIdentity
	strict.RequireAliveSender = true
	trial := strict
	trial.Name = "Trial"
	trial.ID = onTrial
	trial.Shadow = true
	return []registry.Definition{trial, strict}
}

func aliveCall(id int32, method, target string) registry.Call {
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
	address := startTestNode(t)
	shard := dial(t, client.Config{Servers: []string{address}})
	apply(t, shard, twins()...)
	story := func(id int32) []client.Verdict {
		dead := *callOf(id, "p")
		return shard.CheckAll(testkit.Context(t), []registry.Call{
			dead, dead, aliveCall(id, "", "a"), aliveCall(id, "", "b"), aliveCall(id, "", "c"), aliveCall(id, "Open", "c"),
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
	tooLong := aliveCall(onTrial, strings.Repeat("m", 257), "")
	check(t, shard, &tooLong, registry.InvalidCall)
}

// twinCalls has calls of both twins side by side, the shadowed one first.
func twinCalls() []registry.Call {
	return slices.Repeat([]registry.Call{aliveCall(onTrial, "", ""), aliveCall(enforced, "", "")}, 2)
}

func wantTwins(t *testing.T, verdicts []client.Verdict, reason registry.Reason) {
	t.Helper()
	for i := 0; i < len(verdicts); i += 2 {
		wantShadowed(t, verdicts[i], reason)
		testkit.Must(t, reasonIs(verdicts[i+1], reason))
	}
}

func TestShadowWaivesTooManyIntervals(t *testing.T) {
	t.Parallel()
	shard := dial(t, client.Config{Servers: []string{startTestNode(t)}})
	apply(t, shard, twins()...)
	filling := make([]registry.Call, 4096)
	for i := range filling {
		filling[i] = aliveCall(loot, "", fmt.Sprint(i))
	}
	shard.CheckAll(testkit.Context(t), filling)
	wantTwins(t, shard.CheckAll(testkit.Context(t), twinCalls()), registry.TooManyIntervals)
}

func TestShadowWaivesADeadStore(t *testing.T) {
	t.Parallel()
	redis := testkit.Redis(t)
	address := nodeOnRedis(t, redis)
	shard := dial(t, client.Config{Servers: []string{address}})
	apply(t, shard, twins()...)
	redis.Close()
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	verdicts := make(chan []client.Verdict, 1)
	go func() { verdicts <- shard.CheckAll(ctx, twinCalls()) }()
	// The fifth error is a repeat of an enforced call, so the node's verdicts have arrived.
	awaitMetric(t, address, 5, "store_errors_total", `operation="check"`)
	giveUp()
	wantTwins(t, next(t, verdicts), registry.Unavailable)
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
	verdicts := shard.CheckAll(ctx, []registry.Call{aliveCall(onTrial, "", ""), aliveCall(enforced, "", ""), aliveCall(onTrial, "", "")})
	wantShadowed(t, verdicts[0], registry.Unavailable)
	testkit.Must(t, reasonIs(verdicts[1], registry.Unavailable))
	if got := fmt.Sprint(shard.Refusals(), shard.ShadowRefusals()); got != "map[unavailable:1] map[not_alive:10001 unavailable:2]" {
		t.Errorf("the client counts %s", got)
	}
}
