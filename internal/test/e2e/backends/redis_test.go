package backends

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func awaitClusterID(s shard, server *rig.Redis) {
	s.t.Helper()
	status, err := s.Status(s.t.Context(), true)
	testkit.Must(s.t, err)
	testkit.Eventually(s.t, func() error {
		if id, err := server.Do(s.t.Context(), "GET", "shardwarden:1:cluster").Text(); id != status.GetClusterId() {
			return fmt.Errorf("the recorded cluster id is %q: %w", id, err)
		}
		return nil
	})
}

func TestNodeSurvivesRedisFlushesAndRestart(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t)
	s := start(t, "n1", "--redis", server.URL())
	if strings.Contains(s.Log(), "maxmemory-policy") {
		t.Error("the node warns about the eviction policy, although it is noeviction")
	}
	s.wantWorking()
	s.expect("accepted", "p2")

	testkit.Must(t, server.Do(t.Context(), "SCRIPT", "FLUSH").Err())
	s.expect("rate_limited", "p2")
	s.wantWorking()

	testkit.Must(t, server.Do(t.Context(), "FLUSHALL").Err())
	s.expect("accepted", "p2")
	awaitClusterID(s, server)
	s.wantWorking()

	testkit.Must(t, server.Do(t.Context(), "SAVE").Err())
	server.Kill()
	testkit.Must(t, server.Up(testkit.Context(t)))
	s.expect("rate_limited", "p2")
	s.wantWorking()
}

func TestPausedRedis(t *testing.T) {
	t.Parallel()
	for policy, verdict := range map[string]string{"refuse": "unavailable", "allow": "degraded"} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			server := testkit.Redis(t)
			s := start(t, "n1", "--redis", server.URL(), "--store-timeout", "1s", "--on-store-failure", policy)
			server.Signal(syscall.SIGSTOP)
			s.expect(verdict, "p1", "p1")
			testkit.Must(t, s.checkVerdicts(statelessRPC, "accepted", "p1"))
			testkit.Must(t, s.checkVerdicts(statelessRPC, "sender_missing", ""))
			err := s.post("/v1/marks/should-send", `{"shard": "eu", "identity": "p1", "module": "Mod"}`, new(any))
			if err == nil || api.AsError(err).GetCode() != api.CodeUnavailable {
				t.Errorf("a mark gives %v", err)
			}
			testkit.AwaitLog(t, s.Node, "the store is down")
			testkit.Must(t, s.AwaitReady(testkit.Context(t)))

			server.Signal(syscall.SIGCONT)
			testkit.AwaitLog(t, s.Node, "the store is back")
			testkit.Eventually(t, func() error { return s.checkVerdicts(ratedRPC, "accepted", newIdentities(1)...) })
		})
	}
}

func TestFullRedis(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t, "--maxmemory-policy", "allkeys-lru")
	s := start(t, "n1", "--redis", server.URL())
	testkit.AwaitLog(t, s.Node, "set maxmemory-policy to noeviction")

	testkit.Must(t, server.Do(t.Context(), "CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", "1").Err())
	s.expect("unavailable", "p2")
	testkit.Must(t, server.Do(t.Context(), "CONFIG", "SET", "maxmemory", "0").Err())
	s.wantWorking()
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	sentinel := testkit.Sentinel(t)
	wantRefusedStart(t, "master_name", "--redis", sentinel.Watcher.URL())
	wantRefusedStart(t, "replica", "--redis", sentinel.Replica.URL())
	wantRefusedStart(t, "no sentinel knows", "--redis", sentinel.Watcher.URL()+"?master_name=other")

	// The first sentinel in the list is down.
	s := start(t, "n1", "--redis", strings.Replace(sentinel.URL(), sentinel.Watcher.Address(), deadAddress(t), 1)+"&addr="+sentinel.Watcher.Address())
	for _, identity := range newIdentities(2) {
		s.expect("accepted", identity)
		// Writes are copied in order, so the interval is there once this is.
		testkit.Must(t, sentinel.Master.Do(t.Context(), "SET", identity, 1).Err())
		testkit.Eventually(t, func() error { return sentinel.Replica.Do(t.Context(), "GET", identity).Err() })

		testkit.Must(t, sentinel.Failover(testkit.Context(t)))
		s.wantWorking()
		s.expect("rate_limited", identity)
	}
}
