package operations

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func TestRestartsWithTheOriginalFlags(t *testing.T) {
	t.Parallel()
	nodes := testkit.Cluster(t, 3, flagsFor(testkit.Redis(t))...)
	register(t, nodes[0], 1)
	load := startLoad(t, nodes[0])
	for round := range 2 {
		for _, node := range nodes {
			testkit.Stop(t, node)
			up(t, node)
		}
		wantWriteOnAll(t, nodes, 2+round)
	}
	load.finish(t)

	// n2 comes back empty under its old id; n1 needs --join for that.
	wipe(t, nodes[1])
	up(t, nodes[1])
	testkit.AwaitVoters(t, nodes, 3)
	wipe(t, nodes[0])
	refused(t, nodes[0].Args, "--join")
	nodes[0].Args = with(nodes[0].Args, "--join", nodes[2].Address())
	up(t, nodes[0])
	testkit.AwaitVoters(t, nodes, 3)
	awaitMembers(t, nodes...)
	wantWriteOnAll(t, nodes, 4)
}

func TestRestartsOnNewAddresses(t *testing.T) {
	t.Parallel()
	flags := flagsFor(testkit.Redis(t))
	nodes := testkit.Cluster(t, 3, flags...)
	register(t, nodes[0], 1)

	nodes[2].Kill()
	nodes[2] = copyOf(t, nodes[2], flags...)
	up(t, nodes[2])
	awaitMembers(t, nodes...)
	wantWriteOnAll(t, nodes, 2)

	// When all move at once, only --join can tell them where the others are.
	for i, node := range nodes {
		node.Kill()
		nodes[i] = copyOf(t, node, flags...)
	}
	for _, node := range nodes {
		node.Args = with(node.Args, "--join", nodes[0].Address()+","+nodes[1].Address()+","+nodes[2].Address())
	}
	up(t, nodes...)
	awaitMembers(t, nodes...)
	testkit.AwaitVoters(t, nodes, 3)
	wantWriteOnAll(t, nodes, 3)
	awaitFinding(t, nodes[0], 0, "ok nats")
}

func TestSIGHUPDoesNotStopANode(t *testing.T) {
	t.Parallel()
	node := testkit.Node(t, "n1")
	node.Signal(syscall.SIGHUP)
	register(t, node, 1)
	testkit.Stop(t, node)
}

func TestSIGTERMTransfersLeadershipTurnsUnreadyAndDrains(t *testing.T) {
	t.Parallel()
	flags := flagsFor(testkit.Redis(t), "--store-timeout", "1m", "--handover-wait", "8s")
	// The leader's drain outlasts the test, which ends it with a second signal.
	leader := testkit.Node(t, "n1", with(flags, "--drain-delay", "1h")...)
	successor := testkit.Node(t, "n2", with(flags, "--join", leader.Address())...)
	nodes := []*rig.Node{leader, successor}
	testkit.AwaitVoters(t, nodes, 2)
	register(t, leader, 1)
	if testkit.Leader(t, nodes) != leader {
		succeeds(t, "cluster", "step-down", "--server", successor.Address())
	}
	succeed := func(node *rig.Node, path, body string) string {
		t.Helper()
		reply, err := post(t, node, path, body)
		must(t, err)
		return string(reply)
	}

	// A connect waits until the old shard hands over. The recall shows that it is under way.
	succeed(successor, "/v1/players/connect", `{"shard": "eu", "identity": "p1", "connection": "c1", "local": true}`)
	underWay := make(chan string, 1)
	go func() {
		reply, err := post(t, leader, "/v1/players/connect", `{"shard": "us", "identity": "p1", "connection": "c2", "local": true}`)
		underWay <- fmt.Sprint(string(reply), err)
	}()
	testkit.Eventually(t, func() error {
		if !strings.Contains(succeed(successor, "/v1/shards/sync", `{"shard": "eu", "wait_ms": 8000}`), `"c1"`) {
			return errors.New("the old shard has not been recalled")
		}
		return nil
	})

	leader.Signal(syscall.SIGTERM)
	testkit.Eventually(t, func() error {
		if _, err := httpclient.Do(t.Context(), http.MethodGet, leader.Address(), "/readyz", nil); err == nil {
			return errors.New("still ready")
		}
		if now := status(t, successor).GetLeader(); now != successor.ID {
			return fmt.Errorf("%q leads", now)
		}
		return nil
	})
	succeed(successor, "/v1/players/disconnect", `{"shard": "eu", "identity": "p1", "connection": "c1", "transfer": true}`)
	contains(t, <-underWay, `"outcome":"moved"`)
	check := fmt.Sprintf(`{"shard": "eu", "calls": [{"rpc_id": %d, "sender": {"identity": "p2"}}]}`, rpcOf(1))
	contains(t, succeed(leader, "/v1/check", check), `"accepted":true`)

	leader.Signal(syscall.SIGTERM)
	testkit.AwaitExit(t, leader, -1)
	testkit.Stop(t, successor)
}
