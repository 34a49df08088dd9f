package operations

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func TestOneToThreeToSevenAndBackUnderLoad(t *testing.T) {
	t.Parallel()
	flags := flagsFor(testkit.Redis(t), "--replace-after", "2s", "--store-timeout", "10s")
	nodes := []*rig.Node{testkit.Node(t, "n1", flags...)}
	register(t, nodes[0], 1)
	load := startLoad(t, nodes[0])
	add := func(numbers ...int) {
		var added []*rig.Node
		for _, number := range numbers {
			added = append(added, testkit.NewNode(t, fmt.Sprint("n", number), with(flags, "--join", nodes[len(nodes)-1].Address())...))
		}
		up(t, added...)
		nodes = append(nodes, added...)
		awaitMembers(t, nodes...)
		testkit.AwaitVoters(t, nodes, min(len(nodes), 5))
		load.advance(t)
	}
	add(2, 3)
	add(4, 5, 6, 7)
	table := succeeds(t, "cluster", "status", "--server", nodes[6].Address())
	equal(t, "spares in\n"+table, strings.Count(table, " spare "), 2)

	// A spare takes the vote of the leader that dies, and n8 its place.
	dead := testkit.Leader(t, nodes)
	dead.Kill()
	nodes = testkit.Except(nodes, dead)
	testkit.AwaitVoters(t, nodes, 5)
	table = succeeds(t, "cluster", "status", "--server", nodes[0].Address())
	if !regexp.MustCompile(dead.ID + ` +\S+ +spare +unhealthy +- `).MatchString(table) {
		t.Errorf("%s should be an unhealthy spare:\n%s", dead.ID, table)
	}
	succeeds(t, "cluster", "remove", dead.ID, "--server", nodes[0].Address())
	add(8)

	// The oldest go first, so the client ends on nodes that it was never told of.
	for len(nodes) > 3 {
		succeeds(t, "cluster", "remove", nodes[0].ID, "--server", nodes[len(nodes)-1].Address())
		testkit.AwaitExit(t, nodes[0], 0)
		nodes = nodes[1:]
		testkit.AwaitVoters(t, nodes, min(len(nodes), 5))
		load.advance(t)
	}
	awaitMembers(t, nodes...)
	wantWriteOnAll(t, nodes, 2)
	load.finish(t)
}

func TestStepDownAndRemove(t *testing.T) {
	t.Parallel()
	nodes := testkit.Cluster(t, 3, flagsFor(testkit.Redis(t))...)
	via := func(node *rig.Node, args ...string) []string {
		return slices.Concat([]string{"cluster"}, args, []string{"--server", node.Address()})
	}
	old := testkit.Leader(t, nodes)
	said := succeeds(t, via(testkit.Except(nodes, old)[0], "step-down")...)
	leader := testkit.Leader(t, nodes)
	if leader == old || said != leader.ID+" leads now.\n" {
		t.Fatalf("%s led, %s leads, and step-down said %q", old.ID, leader.ID, said)
	}
	followers := testkit.Except(nodes, leader)
	refused(t, via(leader, "remove", "n9"), `no node "n9"`)

	followers[0].Kill()
	refused(t, via(leader, "remove", followers[1].ID), "1 of 2 voters", "quorum")
	refused(t, via(followers[1], "remove", leader.ID), "quorum")
	up(t, followers[0])
	awaitMembers(t, nodes...)
	testkit.AwaitVoters(t, nodes, 3)

	contains(t, succeeds(t, via(leader, "remove", leader.ID)...), "Removed "+leader.ID)
	testkit.AwaitExit(t, leader, 0)
	contains(t, leader.Log(), "removed from the cluster")
	awaitMembers(t, followers...)
	wantWriteOnAll(t, followers, 1)

	last := followers[0]
	succeeds(t, via(last, "remove", followers[1].ID)...)
	testkit.AwaitExit(t, followers[1], 0)
	refused(t, via(last, "remove", last.ID), "only voter")
	refused(t, via(last, "step-down"), "no other voter")

	// A removed node that is started again asks to be let back in.
	up(t, leader)
	awaitMembers(t, last, leader)
	wantWriteOnAll(t, []*rig.Node{last, leader}, 2)
}

func TestRecoverFromOneSurvivor(t *testing.T) {
	t.Parallel()
	nodes := testkit.Cluster(t, 3, flagsFor(testkit.Redis(t))...)
	wantWriteOnAll(t, nodes, 1)
	survivor := nodes[1]
	want := fingerprint(t, nodes[1])
	check := []string{"check", fmt.Sprint(rpcOf(1)), "--identity", "p1", "--server", survivor.Address()}
	succeeds(t, check...)
	recovery := []string{"cluster", "recover", "--data", survivor.DataDir}

	refused(t, []string{"cluster", "recover", "--data", t.TempDir()}, "not the data folder")
	refused(t, recovery, "locked")
	survivor.Kill()
	nodes[0].Kill()
	refused(t, recovery, "n3 is still running")
	nodes[2].Kill()
	contains(t, succeeds(t, recovery...), "n2 is now a cluster of its own", "1 definition", "n1, n3")
	succeeds(t, recovery...) // as after a crash half way

	up(t, survivor)
	awaitMembers(t, survivor)
	equal(t, "the registry", fingerprint(t, survivor), want)
	contains(t, testkit.Run(t, check...).Stdout, "rate_limited")

	for _, former := range testkit.Except(nodes, survivor) {
		former.Args = with(former.Args, "--join", survivor.Address())
		refusedAfterLogs(t, former.Args, "empty the folder")
		wipe(t, former)
		up(t, former)
	}
	testkit.AwaitVoters(t, nodes, 3)
	wantWriteOnAll(t, nodes, 2)
}
