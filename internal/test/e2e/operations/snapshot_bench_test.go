package operations

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// BenchmarkJoinBySnapshot measures from the start of a node's process until it is
// ready, in a cluster whose registry holds 100,000 definitions.
func BenchmarkJoinBySnapshot(b *testing.B) {
	const modules, rpcsEach = 100, 1000
	flags := with([]string{"--redis", testkit.Redis(b).URL()}, compacting...)
	first := testkit.Node(b, "n1", flags...)
	for module := 1; module <= modules; module++ {
		rpcs := make([]string, rpcsEach)
		for i := range rpcs {
			rpcs[i] = fmt.Sprintf(`{"name": "Action%d", "id": %d, "direction": "client_to_server", "target_type": "ItemBase",
				"require_alive_sender": true, "min_interval_ms": 500, "max_distance": 3}`, i, int(rpcOf(module))+i)
		}
		_, err := post(b, first, "/v1/registry/apply", fmt.Sprintf(`{"modules": [{"name": "M%d", "range": {"min": %d, "max": %d}, "rpcs": [%s]}]}`,
			module, rpcOf(module), rpcOf(module)+rpcsEach-1, strings.Join(rpcs, ",")))
		must(b, err)
	}
	// The first may be a snapshot that was already under way; the second holds all.
	compact(b, first, 1000)
	compact(b, first, 2000)
	want := fingerprint(b, first)

	for b.Loop() {
		b.StopTimer()
		node := testkit.NewNode(b, "n2", with(flags, "--join", first.Address())...)
		b.StartTimer()
		up(b, node)
		b.StopTimer()
		if !strings.Contains(node.Log(), installedSnapshot) {
			b.Fatal("the node joined without a snapshot")
		}
		equal(b, "the registry", fingerprint(b, node), want)
		succeeds(b, "cluster", "remove", node.ID, "--server", first.Address())
		node.Close()
		b.StartTimer()
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/join")
}
