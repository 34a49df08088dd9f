package operations

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func TestJoinRetriesOverSeveralAddressesAndNames(t *testing.T) {
	t.Parallel()
	flags := flagsFor(testkit.Redis(t))
	first := testkit.NewNode(t, "n1", flags...)
	nobody := first.Ports.Address(5)
	second := testkit.NewNode(t, "n2", with(flags, "--join", nobody+",localhost:"+strconv.Itoa(first.Ports.Base))...)
	refusedAfterLogs(t, with(second.Args, "--join-timeout", "300ms"), "gave up looking for the cluster")

	must(t, second.Start())
	testkit.AwaitLog(t, second, "looking for the cluster")
	testkit.Stop(t, second)
	must(t, os.Remove(second.LogPath))
	must(t, second.Start())
	testkit.AwaitLog(t, second, "looking for the cluster")
	if _, err := post(t, second, "/v1/check", `{"shard": "s", "calls": [{"rpc_id": 1}]}`); err == nil {
		t.Error("a node without a cluster gave a verdict")
	}
	up(t, first)
	must(t, second.AwaitReady(testkit.Context(t)))
	testkit.AwaitVoters(t, []*rig.Node{first, second}, 2)

	_, afterJoin, _ := strings.Cut(first.Log(), `"adding a node" id=n2`)
	contains(t, afterJoin, `"giving a node a vote" id=n2`)
}

func TestBootstrapExpectWithOneCommandLine(t *testing.T) {
	t.Parallel()
	nodes := []*rig.Node{testkit.NewNode(t, "n1"), testkit.NewNode(t, "n2"), testkit.NewNode(t, "n3")}
	join := nodes[0].Address() + "," + nodes[1].Address() + "," + nodes[2].Address()
	line := with([]string{"serve", "--bootstrap-expect", "3", "--join", join}, flagsFor(testkit.Redis(t))...)
	for _, node := range nodes {
		node.Args = line
		node.Env = with(node.Env, "SHARDWARDEN_ID="+node.ID, "SHARDWARDEN_DATA="+node.DataDir, "SHARDWARDEN_LISTEN="+node.Address())
	}
	must(t, nodes[0].Start())
	must(t, nodes[1].Start())
	testkit.AwaitLog(t, nodes[0], "of the 3 nodes of --bootstrap-expect are up")
	equal(t, "the cluster of two nodes", status(t, nodes[0]).GetClusterId(), "")
	up(t, nodes[2])
	testkit.AwaitVoters(t, nodes, 3)
	wantWriteOnAll(t, nodes, 1)

	// The founder comes back with nothing, and with the same line.
	cluster := status(t, nodes[0]).GetClusterId()
	wipe(t, nodes[0])
	up(t, nodes[0])
	equal(t, "the cluster of the wiped founder", status(t, nodes[0]).GetClusterId(), cluster)
	testkit.AwaitVoters(t, nodes, 3)
	wantWriteOnAll(t, nodes, 2)
}

func TestAdvertiseThroughShiftedPorts(t *testing.T) {
	t.Parallel()
	flags := flagsFor(testkit.Redis(t))
	first := testkit.Node(t, "n1", flags...)
	outside := testkit.Ports(t)
	hidden := testkit.NewNode(t, "n2", with(flags, "--join", first.Address(), "--advertise", outside.Address(0))...)
	must(t, hidden.Start())
	testkit.AwaitLog(t, hidden, "cannot reach n2 at "+outside.Address(2))
	contains(t, hidden.Log(), "--advertise")
	awaitMembers(t, first)

	for offset := range 5 {
		proxy, err := rig.NewProxy(outside.Address(offset), hidden.Ports.Address(offset))
		must(t, err)
		t.Cleanup(proxy.Close)
	}
	must(t, hidden.AwaitReady(testkit.Context(t)))
	nodes := []*rig.Node{first, hidden}
	testkit.AwaitVoters(t, nodes, 2)
	member := status(t, first).GetMembers()[1]
	equal(t, "the HTTP address", member.GetAddress(), outside.Address(0))
	equal(t, "the gRPC address", member.GetGrpcAddress(), outside.Address(1))
	wantWriteOnAll(t, nodes, 1)
	awaitFinding(t, first, 0, "ok nats")
}

func TestDuplicateAndForeignNodesAreRefusedAndNothingChanges(t *testing.T) {
	t.Parallel()
	redis, otherRedis := testkit.Redis(t), testkit.Redis(t)
	flags := flagsFor(redis)
	first := testkit.Node(t, "n1", flags...)
	register(t, first, 1)
	want := fingerprint(t, first)
	refusedAfterLogs(t, copyOf(t, first, flags...).Args, "n1 is already running at "+first.Address())

	joining := with(flags, "--join", first.Address())
	nodes := []*rig.Node{first, testkit.Node(t, "n2", joining...), testkit.Node(t, "n3", joining...)}
	testkit.AwaitVoters(t, nodes, 3)
	for name, test := range map[string]struct {
		flags []string
		says  string
	}{
		"the leader's id": {[]string{"--id", "n1"}, "n1 is already running at " + first.Address()},
		"a follower's id": {[]string{"--id", "n2"}, "n2 is already running at " + nodes[1].Address()},
		"another Redis":   {[]string{"--redis", otherRedis.URL()}, "different Redis"},
		"another prefix":  {[]string{"--redis-prefix", "other"}, "--redis-prefix"},
	} {
		t.Run(name, func(t *testing.T) {
			node := testkit.NewNode(t, "n4", with(joining, test.flags...)...)
			refusedAfterLogs(t, node.Args, test.says)
			if _, err := os.Stat(filepath.Join(node.DataDir, "node.json")); err == nil {
				t.Error("the refused node took an identity")
			}
		})
	}
	refusedAfterLogs(t, copyOf(t, nodes[1], flags...).Args, "n2 is already running")

	foreign := testkit.Node(t, "n4", "--redis", redis.URL(), "--redis-prefix", "stranger")
	theirs, ours := status(t, foreign).GetClusterId(), status(t, first).GetClusterId()
	testkit.Stop(t, foreign)
	refusedAfterLogs(t, with(foreign.Args, "--join", first.Address()), theirs, ours, "--join")
	refusedAfterLogs(t, with(foreign.Args, "--join", first.Address(), "--redis-prefix", "shardwarden"), theirs, ours)

	testkit.Stop(t, nodes[2])
	refusedAfterLogs(t, with(nodes[2].Args, "--redis", otherRedis.URL()), "different Redis")
	refusedAfterLogs(t, with(nodes[2].Args, "--redis-prefix", "other"), "different Redis")
	refusedAfterLogs(t, with(nodes[2].Args, "--redis-prefix", "stranger"), theirs, ours)
	up(t, nodes[2])

	awaitMembers(t, nodes...)
	testkit.AwaitVoters(t, nodes, 3)
	equal(t, "the registry", fingerprint(t, nodes[2]), want)
	// No refused node has claimed the other Redis, so a new cluster can.
	testkit.Node(t, "n1", "--redis", otherRedis.URL())
}

func TestJoinAndRestartBySnapshot(t *testing.T) {
	t.Parallel()
	flags := flagsFor(testkit.Redis(t), compacting...)
	first := testkit.Node(t, "n1", flags...)
	compact(t, first, 100)
	joining := with(flags, "--join", first.Address())
	nodes := []*rig.Node{first, testkit.Node(t, "n2", joining...), testkit.Node(t, "n3", joining...)}
	contains(t, nodes[1].Log(), installedSnapshot)
	equal(t, "errors in the leader's log", strings.Count(first.Log(), "level=ERROR"), 0)
	testkit.AwaitVoters(t, nodes, 3)

	// While n3 is down, the members change and the log moves on without it.
	nodes[2].Kill()
	installed := strings.Count(nodes[2].Log(), installedSnapshot)
	nodes = append(nodes, testkit.Node(t, "n4", joining...))
	compact(t, testkit.Leader(t, nodes), 200)
	up(t, nodes[2])
	if strings.Count(nodes[2].Log(), installedSnapshot) == installed {
		t.Error("n3 caught up without a snapshot")
	}
	awaitMembers(t, nodes...)
	want := fingerprint(t, first)

	for _, node := range nodes {
		node.Kill()
		if len(snapshots(t, node)) == 0 {
			t.Errorf("%s has no snapshot to restart from", node.ID)
		}
	}
	up(t, nodes...)
	equal(t, "the registry after a full restart", fingerprint(t, nodes[2]), want)
	wantWriteOnAll(t, nodes, 1)
}
