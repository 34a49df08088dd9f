package backends

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// awaitStoreDown waits until the node refuses the identity's call without asking Redis.
func (s shard) awaitStoreDown(identity, cause string) {
	s.t.Helper()
	testkit.Eventually(s.t, func() error {
		var reply struct {
			Verdicts []struct {
				Reason, Message string
				StoreDown       bool `json:"store_down"`
			}
		}
		call := fmt.Sprintf(`{"shard": "eu", "calls": [{"rpc_id": %d, "sender": {"identity": %q}}]}`, ratedRPC, identity)
		if err := s.post("/v1/check", call, &reply); err != nil {
			return err
		}
		verdict := reply.Verdicts[0]
		if verdict.Reason != "unavailable" || !verdict.StoreDown || !strings.Contains(verdict.Message, cause) {
			return fmt.Errorf("the store is not down because of %q: %+v", cause, verdict)
		}
		return nil
	})
}

// awaitJudged waits until the store keeps the identity's interval.
func (s shard) awaitJudged(identity string) {
	s.t.Helper()
	testkit.Eventually(s.t, func() error { return s.checkVerdicts(ratedRPC, "rate_limited", identity) })
}

// identityOn returns an identity whose keys are on that master of a Redis Cluster.
func identityOn(t *testing.T, master *rig.Redis) string {
	t.Helper()
	for bucket := range uint32(64) {
		if master.Do(t.Context(), "EXISTS", fmt.Sprintf("{%02d}", bucket)).Err() == nil {
			return inBucket(bucket, 1)[0]
		}
	}
	t.Fatal("the master has no bucket")
	return ""
}

func configure(t *testing.T, servers []*rig.Redis, settings ...any) {
	t.Helper()
	for _, server := range servers {
		testkit.Must(t, server.Do(t.Context(), append([]any{"CONFIG", "SET"}, settings...)...).Err())
	}
}

func TestChecksFailAtOnceWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t)
	s := start(t, "n1", "--redis", server.URL(), "--store-timeout", "500ms")
	server.Kill()
	s.awaitStoreDown("p1", "connection refused")
	testkit.Must(t, server.Up(testkit.Context(t)))
	s.awaitJudged("p1")

	server.Signal(syscall.SIGSTOP)
	s.awaitStoreDown("p2", "no answer")
	server.Signal(syscall.SIGCONT)
	s.awaitJudged("p2")

	finish := restartLoading(t, server)
	s.awaitStoreDown("p3", "LOADING")
	finish()
	s.awaitJudged("p3")
}

func TestChecksFailAtOnceUntilSentinelFailsOver(t *testing.T) {
	t.Parallel()
	sentinel := testkit.Sentinel(t)
	s := start(t, "n1", "--redis", sentinel.URL(), "--store-timeout", "500ms")
	testkit.Must(t, sentinel.Watcher.AwaitReply(testkit.Context(t), "flags slave link", "SENTINEL", "REPLICAS", "players"))
	sentinel.Master.Kill()
	s.awaitStoreDown("p1", "connection refused")
	testkit.Must(t, sentinel.Failover(testkit.Context(t)))
	s.awaitJudged("p1")
}

func TestADeadMasterFailsOnlyItsOwnChecksAtOnce(t *testing.T) {
	t.Parallel()
	cluster := testkit.RedisCluster(t)
	configure(t, cluster.Masters, "cluster-require-full-coverage", "no", "cluster-node-timeout", 2000)
	s := start(t, "n1", "--redis", cluster.URL(), "--store-timeout", "500ms")
	dead, others := cluster.Masters[0], cluster.Masters[1:]
	stuck, spared := identityOn(t, dead), identityOn(t, others[0])
	dead.Kill()
	s.awaitStoreDown(stuck, "connection refused")
	s.awaitJudged(spared)
	s.wantDoctor(1, "fail +redis +n1 cannot use it")

	// It stays so once the others have agreed that it has failed.
	testkit.Must(t, others[0].AwaitReply(testkit.Context(t), "master,fail ", "CLUSTER", "NODES"))
	s.awaitStoreDown(stuck, "connection refused")
	s.awaitJudged(spared)

	testkit.Must(t, dead.Up(testkit.Context(t)))
	s.awaitJudged(stuck)
	s.awaitJudged(spared)
}

// addReplica returns once every master knows of the replica, and it has caught up.
func addReplica(t *testing.T, cluster *rig.RedisCluster, master *rig.Redis) *rig.Redis {
	t.Helper()
	ctx := testkit.Context(t)
	replica, err := rig.NewRedis(filepath.Join(t.TempDir(), "replica"), "--cluster-enabled", "yes")
	testkit.Must(t, err)
	t.Cleanup(replica.Close)
	replica.Args = append(replica.Args, "--cluster-port", strconv.Itoa(replica.Ports.Base+1))
	testkit.Must(t, replica.Up(ctx))
	configure(t, cluster.Masters, "repl-diskless-sync-delay", 0)
	for _, other := range cluster.Masters {
		testkit.Must(t, replica.Do(ctx, "CLUSTER", "MEET", "127.0.0.1", other.Ports.Base, other.Ports.Base+1).Err())
	}
	id, err := master.Do(ctx, "CLUSTER", "MYID").Text()
	testkit.Must(t, err)
	testkit.Must(t, replica.AwaitReply(ctx, "OK", "CLUSTER", "REPLICATE", id))
	testkit.Must(t, replica.AwaitReply(ctx, "master_link_status:up", "INFO", "replication"))
	for _, other := range cluster.Masters {
		testkit.Must(t, other.AwaitReply(ctx, "slave "+id, "CLUSTER", "NODES"))
	}
	return replica
}

func TestClusterMasterFailsOverToItsReplica(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := testkit.RedisCluster(t)
			master := cluster.Masters[0] // the only one in the URL
			replica := addReplica(t, cluster, master)
			// The replica stands for election only once the node has seen the outage.
			configure(t, append([]*rig.Redis{replica}, cluster.Masters...), "cluster-node-timeout", 2000, "cluster-replica-no-failover", "yes")
			s := start(t, "n1", "--redis", cluster.URL(), "--store-timeout", "1s")
			ctx := testkit.Context(t)
			identity, elsewhere := identityOn(t, master), identityOn(t, cluster.Masters[1])
			s.awaitJudged(identity)
			// Writes are copied in order, so the interval is there once this is.
			testkit.Must(t, master.Do(ctx, "FUNCTION", "LOAD", "#!lua name=copied\nredis.register_function('copied', function() end)").Err())
			testkit.Must(t, replica.AwaitReply(ctx, "copied", "FUNCTION", "LIST"))

			master.Signal(signal)
			s.awaitStoreDown(identity, "")
			s.awaitStoreDown(elsewhere, "CLUSTERDOWN") // by default, Redis requires full coverage
			configure(t, []*rig.Redis{replica}, "cluster-replica-no-failover", "no")
			testkit.Must(t, replica.AwaitReply(ctx, "role:master", "INFO", "replication"))
			s.wantWorking()
			s.expect("rate_limited", identity)
			s.wantDoctor(0, "ok +redis")
		})
	}
}
