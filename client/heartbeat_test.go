package client_test

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func TestAMissionFinishedFromElsewhereIsFollowedByANewOne(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	dial(t, client.Config{Servers: []string{address}, HeartbeatInterval: 10 * time.Millisecond})
	testnode.Post(t, address, "/v1/missions/finish", `{"shard": "eu"}`).Want(t, http.StatusOK)
	awaitRequests(t, address, "Heartbeat", 3)
	testnode.Get(t, address, "/v1/node/diagnose").Want(t, http.StatusOK, "live_shards", "1")
}

func TestASupersededRunDoesNotFinishItsSuccessor(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	shard := dial(t, client.Config{Servers: []string{address}, HeartbeatInterval: 10 * time.Millisecond})
	const successor = `{"shard": "eu", "mission": "next"}`
	testnode.Post(t, address, "/v1/shards/heartbeat", successor).Want(t, http.StatusOK, "outcome", "alive")
	<-shard.Superseded()
	testnode.Post(t, address, "/v1/shards/heartbeat", successor).Want(t, http.StatusOK, "outcome", "alive")
}

func TestFailingHeartbeatsDoNotCostChecksTheirVerdicts(t *testing.T) {
	t.Parallel()
	redis := testkit.Redis(t)
	address := testnode.Start(t, node.Config{
		Redis: redisconn.Config{URL: redis.URL()}, Store: connstate.Config{Timeout: 250 * time.Millisecond}, AllowOnStoreFailure: true,
	}).Address()
	shard := dial(t, client.Config{Servers: []string{address}, HeartbeatInterval: time.Millisecond})
	redis.Signal(syscall.SIGSTOP)
	const checks = 3
	for range checks {
		if verdict := shard.Check(testkit.Context(t), callOf(loot, "p1")); !verdict.Degraded {
			t.Fatalf("got %v", verdict)
		}
	}
	if judged := testnode.Metric(t, address, "verdicts_total", `reason="degraded"`); judged != checks {
		t.Errorf("%d checks were judged %v times", checks, judged)
	}
}
