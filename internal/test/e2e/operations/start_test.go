package operations

import (
	"encoding/json"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func TestEachListenFlagRefusesATakenPortAndAPublicAddress(t *testing.T) {
	t.Parallel()
	for offset, flag := range []string{"--listen", "--grpc-listen", "--raft-listen", "--nats-listen", "--nats-route-listen"} {
		t.Run(flag, func(t *testing.T) {
			node := testkit.NewNode(t, "n1")
			address := node.Ports.Address(offset)
			taken, err := net.Listen("tcp", address)
			must(t, err)
			t.Cleanup(func() { must(t, taken.Close()) })
			refused(t, node.Args, address, "already in use", flag)

			// The port is taken, so not even a broken guard could open it to the network.
			everywhere := strings.Replace(address, "127.0.0.1", "0.0.0.0", 1)
			refused(t, with(node.Args, flag, everywhere), flag+" "+everywhere, "--insecure")
			if _, err := os.Stat(node.DataDir); err == nil {
				t.Error("a node that could not start left a data folder")
			}
		})
	}
}

func TestBadFlagsAreRefusedInOneLine(t *testing.T) {
	t.Parallel()
	node := testkit.NewNode(t, "n1")
	refused(t, with(node.Args, "--listen", "7400"), "--listen", "host:port")
	refused(t, with(node.Args, "--id", "a b"), `"a b"`)
	refused(t, with(node.Args, "--advertise", "0.0.0.0"), "--advertise")
	refused(t, with(node.Args, "--advertise", "127.0.0.1:65535"), "--advertise", "65536")
	refused(t, with(node.Args, "--redis-file", "absent"), "absent")
	refused(t, with(node.Args, "--redis", "redis://127.0.0.1:65536"), "Redis URL")
}

func TestLoneNodeNeedsRedisToGrow(t *testing.T) {
	t.Parallel()
	flags := flagsFor(testkit.Redis(t))
	lone := testkit.Node(t, "n1")
	register(t, lone, 1)
	want := fingerprint(t, lone)

	refused(t, testkit.NewNode(t, "n2", "--join", lone.Address()).Args, "memory", "--redis")
	second := testkit.NewNode(t, "n2", with(flags, "--join", lone.Address())...)
	refusedAfterLogs(t, second.Args, "n1", "memory", "--redis")
	awaitMembers(t, lone)

	testkit.Stop(t, lone)
	lone.Args = with(lone.Args, flags...)
	up(t, lone, second)
	equal(t, "the registry", fingerprint(t, second), want)

	testkit.Stop(t, second)
	testkit.Stop(t, lone)
	refusedAfterLogs(t, with(lone.Args, "--redis="), "memory", "--redis")
}

func TestAWipedFirstNodeDoesNotStartASecondCluster(t *testing.T) {
	t.Parallel()
	node := testkit.Node(t, "n1", "--redis", testkit.Redis(t).URL())
	old := status(t, node).GetClusterId()
	wipe(t, node)
	refused(t, node.Args, old, "--join", "--new-cluster")

	original := node.Args
	node.Args = with(original, "--new-cluster")
	up(t, node)
	founded := status(t, node).GetClusterId()
	if founded == old {
		t.Errorf("the new cluster has the old id %s", old)
	}
	testkit.Stop(t, node)
	node.Args = original
	up(t, node)
	equal(t, "the cluster after a restart", status(t, node).GetClusterId(), founded)
}

func TestEveryLineOfAJSONLogIsJSONWithoutThePassword(t *testing.T) {
	t.Parallel()
	const password = "correct-horse"
	redis := testkit.Redis(t, "--requirepass", password)
	node := testkit.Node(t, "n1", "--log-format", "json", "--log-level", "debug", "--redis", "redis://:"+password+"@"+redis.Address())
	register(t, node, 1)
	redis.Kill()
	_, err := post(t, node, "/v1/players/connect", `{"shard": "s", "identity": "p"}`)
	if err == nil {
		t.Error("a connect succeeded without Redis")
	}
	testkit.Stop(t, node)
	must(t, node.Start())
	testkit.AwaitLog(t, node, "waiting for Redis")
	redis.Args = append(redis.Args, "--requirepass", "another")
	must(t, redis.Up(testkit.Context(t)))
	testkit.AwaitExit(t, node, 1)

	var last struct{ Time, Level, Msg string }
	for line := range strings.Lines(node.Log()) {
		last.Msg = ""
		if err := json.Unmarshal([]byte(line), &last); err != nil || last.Msg == "" || strings.Contains(line, password) {
			t.Errorf("%v in the line %s", err, line)
		}
	}
	contains(t, last.Level+" "+last.Msg, "ERROR", "Redis")
}
