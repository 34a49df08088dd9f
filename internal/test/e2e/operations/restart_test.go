package operations

import (
	"errors"
	"fmt"
	"net/http"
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
			stop(t, node)
			up(t, node)
		}
		agree(t, nodes, 2+round)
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
	agree(t, nodes, 4)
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
	agree(t, nodes, 2)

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
	agree(t, nodes, 3)
	awaitFinding(t, nodes[0], 0, "ok nats")
}

func TestSIGTERMHandsOverTurnsUnreadyAndDrains(t *testing.T) {
	t.Parallel()
	redis := testkit.Redis(t)
	proxy := testkit.Proxy(t, redis.Address())
	// The leader's drain outlasts the test, which ends it with a second signal.
	flags := flagsFor(redis, "--store-timeout", "1m")
	leader := testkit.Node(t, "n1", with(flags, "--redis", "redis://"+proxy.Address(), "--drain-delay", "1h")...)
	heir := testkit.Node(t, "n2", with(flags, "--join", leader.Address())...)
	nodes := []*rig.Node{leader, heir}
	testkit.AwaitVoters(t, nodes, 2)
	register(t, leader, 1)
	if testkit.Leader(t, nodes) != leader {
		succeeds(t, "cluster", "step-down", "--server", heir.Address())
	}
	check := func(identity string) error {
		body, err := post(t, leader, "/v1/check", fmt.Sprintf(`{"shard": "s", "calls": [{"rpc_id": %d, "sender": {"identity": %q}}]}`, rpcOf(1), identity))
		contains(t, string(body), `"accepted":true`)
		return err
	}

	proxy.Set(rig.Fault{HoldReplies: true})
	underWay := make(chan error, 1)
	go func() { underWay <- check("before") }()
	leader.Signal(syscall.SIGTERM)
	testkit.Eventually(t, func() error {
		if _, err := httpclient.Do(t.Context(), http.MethodGet, leader.Address(), "/readyz", nil); err == nil {
			return errors.New("still ready")
		}
		if now := status(t, heir).GetLeader(); now != heir.ID {
			return fmt.Errorf("%q leads", now)
		}
		return nil
	})
	proxy.Set(rig.Fault{})
	must(t, <-underWay)
	must(t, check("after"))

	leader.Signal(syscall.SIGTERM)
	exits(t, leader, -1)
	stop(t, heir)
}
