package story

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

// The steps share one cluster, and the last three take it apart.
func TestThreeNodes(t *testing.T) {
	t.Parallel()
	nodes := testkit.Cluster(t, 3, "--redis", testkit.Redis(t).URL(), longStoreTimeout, "--log-level=debug")
	applyManifest(t, nodes[0])
	for _, step := range []struct {
		name string
		play func(*testing.T, []*rig.Node)
	}{
		{"a registration through a follower is known at once", registerAndCheck},
		{"of 100 simultaneous calls one is accepted", simultaneousCalls},
		{"a move keeps state, and the late disconnect does nothing", move},
		{"a mission finish spares other shards", missionFinish},
		{"a disconnect published on NATS clears state", disconnectOnNATS},
		{"catching up writes nothing to the log", catchUps},
		{"no metric holds an identity", metricLabels},
		{"checks go on when the leader is killed", killLeader},
		{"checks go on without a quorum", loseQuorum},
		{"a full restart keeps the registry", fullRestart},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.play(t, nodes) }) {
			return
		}
	}
}

func registerAndCheck(t *testing.T, nodes []*rig.Node) {
	followers := testkit.Except(nodes, testkit.Leader(t, nodes))
	for id := 1100; id < 1110; id++ {
		mustRegister(t, followers[id%2], id)
		other := followers[1-id%2]
		// A node that waits too long for the leader may answer from its own copy,
		// and then says so.
		if got := check(t, other, "eu", "early", id); got != "accepted" && !isStale(t, other) {
			t.Fatalf("id %d through %s: %s", id, other.ID, got)
		}
	}
}

func isStale(t *testing.T, node *rig.Node) bool {
	return post(t, node, "registry/dump", "").Field("stale") == "true"
}

func simultaneousCalls(t *testing.T, nodes []*rig.Node) {
	verdicts, start := make([]string, 100), make(chan struct{})
	var callers sync.WaitGroup
	for i := range verdicts {
		callers.Go(func() {
			<-start
			verdicts[i] = check(t, nodes[i%3], fmt.Sprint("shard-", i%7), "secret-spammer", 1000)
		})
	}
	close(start)
	callers.Wait()
	counts := map[string]int{}
	for _, verdict := range verdicts {
		counts[verdict]++
	}
	if !maps.Equal(counts, map[string]int{"accepted": 1, "rate_limited": 99}) {
		t.Errorf("verdicts: %v", counts)
	}
}

func move(t *testing.T, nodes []*rig.Node) {
	connectNewPlayer(t, nodes[0], "eu", "secret-mover")
	stay(t, nodes[1], "players/connect", "us", "secret-mover", "").Want(t, ok, "outcome", "moved")
	wantState(t, nodes[2], "us", "secret-mover", true)
	stay(t, nodes[0], "players/disconnect", "eu", "secret-mover", "").Want(t, ok, "outcome", "stale")
	wantState(t, nodes[1], "us", "secret-mover", true)
}

func missionFinish(t *testing.T, nodes []*rig.Node) {
	connectNewPlayer(t, nodes[0], "ending", "secret-a")
	connectNewPlayer(t, nodes[1], "ending", "secret-b")
	connectNewPlayer(t, nodes[1], "lasting", "secret-c")
	post(t, nodes[2], "missions/finish", `{"shard": "ending"}`).Want(t, ok, "cleared", "2")
	wantState(t, nodes[1], "ending", "secret-a", false)
	wantState(t, nodes[0], "ending", "secret-b", false)
	wantState(t, nodes[0], "lasting", "secret-c", true)
}

func disconnectOnNATS(t *testing.T, nodes []*rig.Node) {
	connectNewPlayer(t, nodes[0], "eu", "secret-leaver")
	testkit.Must(t, connectNATS(t, nodes[1]).Publish("shardwarden.requests.disconnect", []byte(`{"shard": "eu", "identity": "secret-leaver"}`)))
	testkit.Eventually(t, func() error {
		if reply := post(t, nodes[2], "marks/should-send", `{"shard": "eu", "identity": "secret-leaver", "module": "Mod"}`); reply.Field("send") != "true" {
			return fmt.Errorf("the mark is still there: %s", reply.Body)
		}
		return nil
	})
	wantState(t, nodes[2], "eu", "secret-leaver", false)
}

func catchUps(t *testing.T, nodes []*rig.Node) {
	newID := 1300
	// An election does write, so only a round within one term counts.
	testkit.Eventually(t, func() error {
		leader := []*rig.Node{testkit.Leader(t, nodes)}
		term, before := sum(t, nodes, "raft_term"), sum(t, leader, "raft_applied_index")
		for i := range 9 {
			if got := check(t, nodes[i%3], "eu", "secret-prober", 5000+i); got != "unregistered" {
				t.Fatalf("an unknown id is %s", got)
			}
			post(t, nodes[i%3], "registry/dump", "").Want(t, ok)
		}
		// The index moves only with a command, which then counts every entry before it.
		newID++
		mustRegister(t, leader[0], newID)
		after := sum(t, leader, "raft_applied_index")
		if sum(t, nodes, "raft_term") != term || after != before+1 {
			return fmt.Errorf("with one write, the log went from entry %v to %v", before, after)
		}
		return nil
	})
}

func metricLabels(t *testing.T, nodes []*rig.Node) {
	post(t, nodes[0], "payload-failures/report", `{"shard": "eu", "rpc_id": 1000, "identity": "secret-garbler"}`).Want(t, ok)
	testnode.Get(t, nodes[0].Address(), "/secret-path").Want(t, http.StatusNotFound)
	if got := sum(t, nodes, "payload_failures_total"); got != 1 {
		t.Errorf("%v payload failures, want 1", got)
	}
	if got := sum(t, nodes, "verdicts_total", `rpc="Mod.Loot"`, `reason="rate_limited"`); got < 99 {
		t.Errorf("%v calls counted as rate_limited, want 99 or more", got)
	}
	for _, node := range nodes {
		for line := range strings.Lines(testnode.Get(t, node.Address(), "/metrics").Body) {
			if strings.Contains(line, "secret-") || strings.Contains(line, `"5000"`) {
				t.Errorf("%s exports %s", node.ID, line)
			}
		}
	}
}

func killLeader(t *testing.T, nodes []*rig.Node) {
	leader := testkit.Leader(t, nodes)
	others := testkit.Except(nodes, leader)
	var checks atomic.Int64
	var done atomic.Bool
	var load sync.WaitGroup
	defer load.Wait()
	defer done.Store(true)
	for _, node := range others {
		load.Go(func() {
			for !done.Load() {
				if got := check(t, node, "eu", fmt.Sprint("player-", checks.Add(1)), 1000); got != "accepted" {
					t.Errorf("a check through %s: %s", node.ID, got)
				}
			}
		})
	}
	moreChecks := func() {
		wanted := checks.Load() + 10
		testkit.Eventually(t, func() error {
			if got := checks.Load(); got < wanted {
				return fmt.Errorf("%d of %d checks", got, wanted)
			}
			return nil
		})
	}
	moreChecks()
	leader.Kill()
	mustRegister(t, others[0], 1200)
	mustRegister(t, others[1], 1201)
	moreChecks()
}

func loseQuorum(t *testing.T, nodes []*rig.Node) {
	leader := testkit.Leader(t, nodes)
	leader.Kill()
	var last *rig.Node
	for _, node := range nodes {
		if node.Running() {
			last = node
		}
	}
	register(t, last, 1300).Want(t, http.StatusServiceUnavailable, "error.code", "unavailable")
	connectNewPlayer(t, last, "eu", "castaway")
	wantState(t, last, "eu", "castaway", true)
	testnode.Get(t, last.Address(), "/readyz").Want(t, ok)
	post(t, last, "registry/dump", "").Want(t, ok, "stale", "true")
	post(t, last, "rpcs/get", `{"id": 1000}`).Want(t, ok, "registered", "true", "stale", "true")
	if got := check(t, last, "eu", "castaway", 1300); got != "unregistered" {
		t.Errorf("an unknown id is %s", got)
	}
	if list := testkit.Run(t, "list", "--server", last.Address()); list.Code != 0 || !strings.Contains(list.Stdout, "cannot reach the leader") {
		t.Errorf("list does not say that it is stale: %+v", list)
	}
}

func fullRestart(t *testing.T, nodes []*rig.Node) {
	logged := make([]int, len(nodes))
	for i, node := range nodes {
		node.Kill()
		logged[i] = len(node.Log())
	}

	alone := nodes[0]
	testkit.Must(t, alone.Start())
	testkit.Eventually(t, func() error { return succeeded(testnode.Get(t, alone.Address(), "/livez")) })
	testnode.Get(t, alone.Address(), "/readyz").Want(t, http.StatusServiceUnavailable)
	for _, id := range []int{1000, 1201, 5000} {
		post(t, alone, "check", `{"shard": "eu", "calls": [{"rpc_id": %d}]}`, id).Want(t, http.StatusServiceUnavailable, "error.code", "unavailable")
		post(t, alone, "rpcs/get?always_200=1", `{"id": %d}`, id).Want(t, ok, "error.code", "unavailable")
	}

	for _, node := range nodes[1:] {
		testkit.Must(t, node.Start())
	}
	for i, node := range nodes {
		testkit.Must(t, node.AwaitReady(testkit.Context(t)))
		// The manifest, ten RPCs, two after the leader was killed, and one for each round of catchUps.
		dump := post(t, node, "registry/dump", "").Want(t, ok)
		want := 13 + max(1, strings.Count(dump.Body, `"id":13`))
		if got := strings.Count(dump.Body, `"direction"`); got != want || dump.Field("revision") != fmt.Sprint(want) {
			t.Errorf("%s has %d definitions at revision %s, want %d", node.ID, got, dump.Field("revision"), want)
		}
		loot(t, node, "eu", "castaway", "rate_limited")
		if got := strings.Count(node.Log()[logged[i]:], `msg="registry rpc" name=Mod.Rpc1201`); got != 1 {
			t.Errorf("%s logged the registry %d times, want once", node.ID, got)
		}
	}
}
