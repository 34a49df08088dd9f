package operations

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/cli/doctor"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// awaitFinding runs doctor until it exits with code, and each pattern matches a
// finding written as "level check detail -> advice".
func awaitFinding(t *testing.T, node *rig.Node, code int, patterns ...string) {
	t.Helper()
	testkit.Eventually(t, func() error {
		result := testkit.Run(t, "doctor", "--json", "--server", node.Address())
		var report struct {
			OK       bool
			Findings []doctor.Finding
		}
		if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
			return err
		}
		var text strings.Builder
		for _, finding := range report.Findings {
			fmt.Fprintln(&text, finding.Level, finding.Check, finding.Detail, "->", finding.Advice)
		}
		for _, pattern := range patterns {
			if !regexp.MustCompile("(?m)^"+pattern).MatchString(text.String()) || result.Code != code || report.OK != (code == 0) {
				return fmt.Errorf("want %q and exit code %d, got %+v", pattern, code, result)
			}
		}
		return nil
	})
}

func TestDoctorOnMembers(t *testing.T) {
	t.Parallel()
	nodes := testkit.Cluster(t, 3, flagsFor(testkit.Redis(t))...)
	first := nodes[0]
	wantWriteOnAll(t, nodes, 1)
	awaitFinding(t, first, 0, "ok quorum .*3 of 3 .* 1 may fail", "ok lag", "ok versions", "ok redis .*evicts nothing", "ok nats", "ok shards")

	nodes[2].Kill()
	awaitFinding(t, first, 0, "warn quorum n3 .* -> .*cluster remove n3", "warn quorum 2 of 3 .* -> .*--join")
	nodes[1].Kill()
	awaitFinding(t, first, 1, "fail quorum 1 of 3 .* -> .*cluster recover")
	result := testkit.Run(t, "doctor", "--server", first.Address())
	equal(t, "the exit code", result.Code, 1)
	contains(t, result.Stdout, "fail  quorum", "-> start the voters")
	refused(t, []string{"doctor", "--server", nodes[1].Address(), "--timeout", "1s"}, "no node answers", nodes[1].Address())
}

func TestDoctorOnRedisAndShards(t *testing.T) {
	t.Parallel()
	redis := testkit.Redis(t, "--maxmemory-policy", "allkeys-lru")
	node := testkit.Node(t, "n1", "--redis", redis.URL(), "--shard-timeout", "500ms")
	contains(t, node.Log(), "noeviction")
	_, err := post(t, node, "/v1/shards/heartbeat", `{"shard": "eu-1", "mission": "m1"}`)
	must(t, err)
	awaitFinding(t, node, 0, "warn redis .*allkeys-lru.* -> .*noeviction", `warn shards "eu-1" has been silent.* -> check that game server`)

	otherCluster := testkit.Node(t, "n2", "--redis", redis.URL(), "--new-cluster")
	awaitFinding(t, node, 1, "fail redis n1 .*"+status(t, otherCluster).GetClusterId()+".* -> .*--redis-prefix")
	testkit.AwaitLog(t, node, "another cluster has taken this Redis over")

	redis.Kill()
	awaitFinding(t, node, 1, "fail redis n1 cannot use it.* -> bring Redis back", "warn shards unknown")
}

func TestDoctorOnNATS(t *testing.T) {
	t.Parallel()
	flags := flagsFor(testkit.Redis(t))
	outside := testkit.Node(t, "outside") // only for its NATS server
	awaitFinding(t, outside, 0, "ok redis not in use")
	first := testkit.Node(t, "n1", with(flags, "--nats", outside.NATSURL())...)
	awaitFinding(t, first, 0, "ok nats")
	outside.Kill()
	awaitFinding(t, first, 1, "fail nats n1 is not connected.* -> bring NATS back")
	testkit.Node(t, "n2", with(flags, "--join", first.Address())...)
	awaitFinding(t, first, 1, "fail nats some nodes use an outside NATS.* -> .*--nats")
}
