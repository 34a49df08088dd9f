package testkit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/rig"
)

// NewNode prepares a serve process without starting it. The test fails if the
// node reports a data race or a panic.
func NewNode(tb testing.TB, id string, args ...string) *rig.Node {
	tb.Helper()
	node, err := rig.NewNode(Binary(tb), tb.TempDir(), id, args...)
	Must(tb, err)
	node.Env = append(node.Env, raceOptions)
	tb.Cleanup(func() {
		node.Close()
		log := node.Log()
		if strings.Contains(log, "DATA RACE") || strings.Contains(log, "\ngoroutine ") {
			tb.Errorf("node %s raced or panicked", id)
		}
		if tb.Failed() {
			tb.Logf("the log of %s ends:\n%s", id, log[max(0, len(log)-6000):])
		}
	})
	return node
}

// Node starts a serve process, and waits until it is ready.
func Node(tb testing.TB, id string, args ...string) *rig.Node {
	tb.Helper()
	node := NewNode(tb, id, args...)
	Must(tb, node.Up(Context(tb)))
	return node
}

// Cluster starts nodes n1, n2 and so on, each joining through the one before, and
// waits until all of them, or at most five, are voters. args must include --redis.
func Cluster(tb testing.TB, size int, args ...string) []*rig.Node {
	tb.Helper()
	nodes := []*rig.Node{Node(tb, "n1", args...)}
	for len(nodes) < size {
		join := []string{"--join", nodes[len(nodes)-1].Address()}
		nodes = append(nodes, Node(tb, "n"+strconv.Itoa(len(nodes)+1), slices.Concat(args, join)...))
	}
	AwaitVoters(tb, nodes, min(size, 5))
	return nodes
}

// AwaitVoters waits until every running node counts that many healthy voters.
func AwaitVoters(tb testing.TB, nodes []*rig.Node, wanted int) {
	tb.Helper()
	for _, node := range nodes {
		Eventually(tb, func() error {
			if !node.Running() {
				return nil
			}
			status, err := node.Status(tb.Context(), false)
			voters := 0
			for _, member := range status.GetMembers() {
				if member.GetVoter() && member.GetHealthy() {
					voters++
				}
			}
			if err == nil && voters != wanted {
				err = fmt.Errorf("%s counts %d healthy voters, not %d: %v", node.ID, voters, wanted, status)
			}
			return err
		})
	}
}

// AwaitLog waits until the node's log contains text.
func AwaitLog(tb testing.TB, node *rig.Node, text string) {
	tb.Helper()
	Eventually(tb, func() error {
		if !strings.Contains(node.Log(), text) {
			return fmt.Errorf("%s has not logged %q", node.ID, text)
		}
		return nil
	})
}

// AwaitExit waits until the node exits, and fails the test unless it does so with that code.
func AwaitExit(tb testing.TB, node *rig.Node, wanted int) {
	tb.Helper()
	code, err := node.Wait(Context(tb))
	Must(tb, err)
	if code != wanted {
		tb.Fatalf("%s exited with code %d, want %d", node.ID, code, wanted)
	}
}

// Stop sends SIGTERM to the node, and waits until it has exited with code 0.
func Stop(tb testing.TB, node *rig.Node) {
	tb.Helper()
	node.Signal(syscall.SIGTERM)
	AwaitExit(tb, node, 0)
}

// Leader waits until all running nodes agree on a leader, and returns it.
func Leader(tb testing.TB, nodes []*rig.Node) *rig.Node {
	tb.Helper()
	leader, err := rig.AwaitLeader(Context(tb), nodes)
	Must(tb, err)
	return leader
}

// Except returns the nodes other than one.
func Except(nodes []*rig.Node, one *rig.Node) []*rig.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node *rig.Node) bool { return node == one })
}
