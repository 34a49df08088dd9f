// Package operations tests what an operator does, with real processes and a real
// Redis: starting, growing, repairing, backing up and examining a cluster.
package operations

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

var must = testkit.Must

// flagsFor returns the flags that all nodes of a cluster share. The long election
// timeout keeps a busy machine from deposing a leader in the middle of a test.
func flagsFor(redis *rig.Redis, more ...string) []string {
	return with([]string{"--redis", redis.URL(), "--election-timeout", "1s"}, more...)
}

func with(flags []string, more ...string) []string { return slices.Concat(flags, more) }

// succeeds runs a command and returns what it printed.
func succeeds(tb testing.TB, args ...string) string {
	tb.Helper()
	result := testkit.Run(tb, args...)
	if result.Code != 0 {
		tb.Fatalf("%q: %+v", args, result)
	}
	return result.Stdout
}

// refused runs a command, and expects exit code 1 and one line that contains all of words.
func refused(tb testing.TB, args []string, words ...string) {
	tb.Helper()
	result := testkit.Run(tb, args...)
	if result.Code != 1 || result.Stdout != "" || strings.Count(result.Stderr, "\n") != 1 {
		tb.Fatalf("%q: want exit code 1 and one line, got %+v", args, result)
	}
	contains(tb, result.Stderr, words...)
}

// refusedAfterLogs is like refused, for a node that may first log what it is waiting for.
func refusedAfterLogs(tb testing.TB, args []string, words ...string) {
	tb.Helper()
	result := testkit.Run(tb, args...)
	_, last, _ := strings.Cut("\n"+result.Stderr, "\nshardwarden: ")
	if result.Code != 1 || strings.Count(last, "\n") != 1 {
		tb.Fatalf("%q: want exit code 1 and a last line that says why, got %+v", args, result)
	}
	contains(tb, last, words...)
}

func contains(tb testing.TB, text string, words ...string) {
	tb.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			tb.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}

func equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func post(tb testing.TB, node *rig.Node, path, body string) ([]byte, error) {
	return httpclient.Do(testkit.Context(tb), http.MethodPost, node.Address(), path, []byte(body))
}

// rpcOf returns the id of the RPC that register gives a module.
func rpcOf(module int) int32 { return int32(30_000_000 + 1000*module) }

// register adds module M<number> with one RPC, whose interval outlasts any test.
func register(tb testing.TB, node *rig.Node, number int) {
	tb.Helper()
	manifest := fmt.Sprintf(`{"modules": [{"name": "M%d", "range": {"min": %d, "max": %[2]d}, "rpcs": [
		{"name": "Use", "id": %[2]d, "direction": "client_to_server", "min_interval_ms": 3600000}]}]}`, number, rpcOf(number))
	testkit.Eventually(tb, func() error {
		_, err := post(tb, node, "/v1/registry/apply", manifest)
		return err
	})
}

// fingerprint returns that of a node's registry, from a read that is not stale.
func fingerprint(tb testing.TB, node *rig.Node) string {
	tb.Helper()
	var dump struct {
		Fingerprint string
		Stale       bool
	}
	testkit.Eventually(tb, func() error {
		body, err := post(tb, node, "/v1/registry/dump", "{}")
		if err == nil {
			err = json.Unmarshal(body, &dump)
		}
		if err == nil && dump.Stale {
			err = fmt.Errorf("%s cannot reach the leader", node.ID)
		}
		return err
	})
	return dump.Fingerprint
}

// wantWriteOnAll registers a module through the last of nodes, and expects it on all of them.
func wantWriteOnAll(tb testing.TB, nodes []*rig.Node, module int) {
	tb.Helper()
	last := nodes[len(nodes)-1]
	before := fingerprint(tb, last)
	register(tb, last, module)
	want := fingerprint(tb, last)
	if want == before {
		tb.Errorf("module %d changed nothing", module)
	}
	for _, node := range nodes {
		equal(tb, "the registry of "+node.ID, fingerprint(tb, node), want)
	}
}

func status(tb testing.TB, node *rig.Node) *api.ClusterStatusResponse {
	tb.Helper()
	reply, err := node.Status(tb.Context(), true)
	must(tb, err)
	return reply
}

// members describes the membership as one node knows it.
func members(tb testing.TB, node *rig.Node) string {
	tb.Helper()
	var all []string
	for _, member := range status(tb, node).GetMembers() {
		all = append(all, fmt.Sprintf("%s@%s", member.GetId(), member.GetAddress()))
	}
	return strings.Join(all, " ")
}

// awaitMembers waits until each of nodes knows exactly these members, at their addresses.
func awaitMembers(tb testing.TB, nodes ...*rig.Node) {
	tb.Helper()
	var want []string
	for _, node := range nodes {
		want = append(want, node.ID+"@"+node.Address())
	}
	slices.Sort(want)
	for _, node := range nodes {
		testkit.Eventually(tb, func() error {
			if got := members(tb, node); got != strings.Join(want, " ") {
				return fmt.Errorf("%s knows %s, not %s", node.ID, got, want)
			}
			return nil
		})
	}
}

// up starts all of nodes before it waits for any.
func up(tb testing.TB, nodes ...*rig.Node) {
	tb.Helper()
	for _, node := range nodes {
		must(tb, node.Start())
	}
	for _, node := range nodes {
		must(tb, node.AwaitReady(testkit.Context(tb)))
	}
}

func wipe(tb testing.TB, node *rig.Node) {
	tb.Helper()
	node.Kill()
	must(tb, os.RemoveAll(node.DataDir))
}

// copyOf prepares a node on new ports, with a copy of another's data folder.
func copyOf(tb testing.TB, original *rig.Node, flags ...string) *rig.Node {
	tb.Helper()
	node := testkit.NewNode(tb, original.ID, flags...)
	must(tb, os.CopyFS(node.DataDir, os.DirFS(original.DataDir)))
	return node
}

// snapshots lists the folders of a node's finished snapshots.
func snapshots(tb testing.TB, node *rig.Node) []string {
	tb.Helper()
	found, err := filepath.Glob(filepath.Join(node.DataDir, "snapshots", "*[0-9]"))
	must(tb, err)
	return found
}

// compact registers modules from first on, until node has taken a new snapshot.
func compact(tb testing.TB, node *rig.Node, first int) {
	tb.Helper()
	taken := func() int { return strings.Count(node.Log(), "snapshot complete up to") }
	for module := range 8 {
		register(tb, node, first+module)
	}
	before := taken()
	for module := range 8 {
		register(tb, node, first+8+module)
	}
	testkit.Eventually(tb, func() error {
		if taken() > before {
			return nil
		}
		return fmt.Errorf("%s has taken no snapshot", node.ID)
	})
}

// compacting is the flags that compact needs.
var compacting = []string{"--snapshot-after", "8", "--log-level", "debug"}

// installedSnapshot is what a node logs, at the debug level, once the leader has
// sent it a snapshot.
const installedSnapshot = "Installed remote snapshot"

func read(tb testing.TB, path string) []byte {
	tb.Helper()
	content, err := os.ReadFile(path)
	must(tb, err)
	return content
}

func write(tb testing.TB, path string, content []byte) {
	tb.Helper()
	must(tb, os.WriteFile(path, content, 0o600))
}
