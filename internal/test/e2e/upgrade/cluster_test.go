package upgrade

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// A cluster is three nodes, each of either version, with shards playing on them.
type cluster struct {
	released, current string // the binaries
	flags             []string
	nodes             []*rig.Node
	shards            *shards
	modules           int
}

func startReleasedCluster(t *testing.T) *cluster {
	t.Helper()
	c := &cluster{released: buildReleased(t, "shardwarden", "./cmd/shardwarden"), current: testkit.Binary(t)}
	shardsProgram := buildShards(t)
	// With so short a log, each version meets snapshots that the other wrote. The long
	// timeouts keep a busy machine from causing failures of its own.
	c.flags = []string{"--redis", testkit.Redis(t).URL(), "--snapshot-after", "8", "--election-timeout", "1s", "--store-timeout", "10s"}
	for _, id := range []string{"n1", "n2", "n3"} {
		node := c.newReleasedNode(t, id)
		must(t, node.Up(testkit.Context(t)))
		c.nodes = append(c.nodes, node)
	}
	testkit.AwaitVoters(t, c.nodes, len(c.nodes))
	c.shards = startShards(t, shardsProgram, c.nodes)
	c.verify(t)
	return c
}

func (c *cluster) newReleasedNode(t *testing.T, id string) *rig.Node {
	t.Helper()
	flags := slices.Clone(c.flags)
	if len(c.nodes) > 0 {
		flags = append(flags, "--join", c.nodes[0].Address())
	}
	node := testkit.NewNode(t, id, flags...)
	node.Path = c.released
	return node
}

// restart follows the steps of docs/operations.md for one node.
func (c *cluster) restart(t *testing.T, node *rig.Node, binary string) {
	t.Helper()
	testkit.Stop(t, node)
	node.Path = binary
	must(t, node.Up(testkit.Context(t)))
	testkit.AwaitVoters(t, c.nodes, len(c.nodes))
	c.verify(t)
}

// verify writes through every node. It expects the shards to have seen no failure, and
// all nodes to reach the same state.
func (c *cluster) verify(t *testing.T) {
	t.Helper()
	for _, node := range c.nodes {
		c.modules++
		// The second version changes rules, whose description goes into the audit trail.
		for version, survives := range []bool{false, true} {
			succeeds(t, node, "/v1/registry/apply", fmt.Sprintf(`{"modules": [{"name": "M%d", "version": %d, "range": {"min": %d, "max": %[3]d},
				"rpcs": [{"name": "A", "id": %[3]d, "direction": "client_to_server", "min_interval_ms": 5, "survives_disconnect": %t}]}]}`,
				c.modules, version+1, 10_000+c.modules, survives), &api.ApplyResponse{})
		}
	}
	c.shards.do(t, "verify")
	testkit.Eventually(t, func() error {
		want := replica(t, c.nodes[0])
		for _, node := range c.nodes[1:] {
			if got := replica(t, node); got != want {
				return fmt.Errorf("%s has\n%s\nbut n1 has\n%s", node.ID, got, want)
			}
		}
		return nil
	})
}

// replica describes the commands that a node has applied, and what it made of them.
func replica(t *testing.T, node *rig.Node) string {
	t.Helper()
	diagnosis := succeeds(t, node, "/v1/node/diagnose", "{}", &api.DiagnoseResponse{})
	dump := succeeds(t, node, "/v1/registry/dump", "{}", &api.DumpResponse{})
	audit := succeeds(t, node, "/v1/audit", "{}", &api.AuditResponse{})
	lines := []string{fmt.Sprintln(diagnosis.GetAppliedIndex(), diagnosis.GetStateHash(), dump.GetRevision(), dump.GetFingerprint())}
	for _, entry := range audit.GetEntries() {
		lines = append(lines, fmt.Sprintln(entry.GetIndex(), entry.GetAction(), entry.GetDetail()))
	}
	return strings.Join(lines, "")
}

// makeFollower has node step down if it leads.
func (c *cluster) makeFollower(t *testing.T, node *rig.Node) {
	t.Helper()
	for testkit.Leader(t, c.nodes) == node {
		succeeds(t, node, "/v1/cluster/step-down", "{}", &api.StepDownResponse{})
	}
}

func post(t *testing.T, node *rig.Node, path, body string) ([]byte, error) {
	return httpclient.Do(testkit.Context(t), http.MethodPost, node.Address(), path, []byte(body))
}

func succeeds[Reply proto.Message](t *testing.T, node *rig.Node, path, body string, reply Reply) Reply {
	t.Helper()
	text, err := post(t, node, path, body)
	if err != nil {
		t.Fatalf("%s on %s: %v", path, node.ID, err)
	}
	must(t, httpclient.Decode(text, reply))
	return reply
}
