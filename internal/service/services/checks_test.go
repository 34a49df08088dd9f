package services

import (
	"cmp"
	"slices"
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func reasonsOf(verdicts []*api.Verdict) []string {
	var reasons []string
	for _, verdict := range verdicts {
		switch {
		case verdict.GetShadow() != nil:
			reasons = append(reasons, "shadow "+verdict.GetShadow().GetReason())
		case verdict.GetDegraded():
			reasons = append(reasons, "degraded")
		default:
			reasons = append(reasons, cmp.Or(verdict.GetReason(), "accepted"))
		}
	}
	return reasons
}

func wantReasons(t *testing.T, verdicts []*api.Verdict, want ...string) {
	t.Helper()
	if got := reasonsOf(verdicts); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

var (
	emote = newCall(emoteID, "p1")
	heal  = newCall(healID, "p1")
	trial = newCall(trialID, "p1")
)

func TestEachCallOfABatchGetsItsOwnVerdictAndCount(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	verdicts := node.check(t, emote, heal, newCall(7, "p1"), heal, trial, newCall(healID, ""), trial, emote)
	wantReasons(t, verdicts, "accepted", "accepted", "unregistered", "rate_limited", "accepted", "sender_missing", "shadow rate_limited", "accepted")
	node.wantMetrics(t,
		`verdicts_total{reason="accepted",rpc="Game.Emote"} 2`,
		`verdicts_total{reason="accepted",rpc="Game.Trial"} 2`,
		`verdicts_total{reason="rate_limited",rpc="Game.Heal"} 1`,
		`verdicts_total{reason="unregistered",rpc="unknown"} 1`,
		`shadow_refusals_total{reason="rate_limited",rpc="Game.Trial"} 1`,
	)
}

func TestChecksNeedNoLeader(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	node.cluster.noLeader.Store(true)
	wantReasons(t, node.check(t, heal, heal, newCall(7, "p1")), "accepted", "rate_limited", "unregistered")
}

func TestDeadStoreFailsOnlyCallsWithAnInterval(t *testing.T) {
	t.Parallel()
	node := startNode(t, storeDown)
	wantReasons(t, node.check(t, heal, emote, trial, heal), "unavailable", "accepted", "shadow unavailable", "unavailable")
	node.wantMetrics(t, `store_errors_total{operation="check"} 3`)

	allowing := startNode(t, storeDown, func(c *Config) { c.AllowOnStoreFailure = true })
	wantReasons(t, allowing.check(t, heal, emote, trial), "degraded", "accepted", "degraded")
}

func TestCallBesideAnotherShardsLocalStayIsDegraded(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	_, err := node.Players.Connect(t.Context(), &api.ConnectRequest{Shard: "us", Identity: "p1", Connection: "c1", Local: true})
	testkit.Must(t, err)
	wantReasons(t, node.check(t, heal), "degraded")
	if got := node.Checks.ForeignChecks(); !slices.Equal(got, []string{"Game.Heal"}) {
		t.Errorf("the foreign checks are %q", got)
	}
}

func TestRepeatedReportCountsOnce(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	report := &api.ReportVerdictsRequest{Shard: "eu", RequestId: "r1", Verdicts: []*api.VerdictCount{
		{RpcId: healID, Count: 5},
		{RpcId: healID, Reason: "too_far", Count: 3, Identity: "p1", Message: "4 is above 3"},
	}}
	for range 2 {
		_, err := node.Checks.ReportVerdicts(t.Context(), report)
		testkit.Must(t, err)
	}
	traffic, err := node.Insight.Traffic(t.Context(), &api.TrafficRequest{})
	testkit.Must(t, err)
	if total := traffic.GetTotal(); total.GetAccepted() != 5 || total.GetRefused() != 3 {
		t.Errorf("the traffic is %v", total)
	}
}
