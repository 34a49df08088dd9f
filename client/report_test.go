package client_test

import (
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

func TestAReportWhoseReplyIsLostCountsOnce(t *testing.T) {
	t.Parallel()
	var sent atomic.Int32
	loseFirstReply := onRequest(func(_ *api.ReportVerdictsRequest, send func() error) error {
		err := send()
		if sent.Add(1) == 1 {
			return errDown
		}
		return err
	})
	address := startTestNode(t)
	shard := dial(t, client.Config{Servers: []string{address}, DialOptions: loseFirstReply})
	const players = 1000 // more than one report names
	for i := range players {
		check(t, shard, callOf(ping, "p1"), "")
		check(t, shard, callOf(use, strconv.Itoa(i)), registry.WrongTargetType)
	}
	testkit.Eventually(t, func() error {
		shard.Report()
		repeated := sent.Load() >= 2
		traffic := testnode.Get(t, address, "/v1/verdicts/traffic").Want(t, http.StatusOK)
		if !repeated || traffic.Field("total.accepted") != "1000" || traffic.Field("total.refused") != "1000" {
			return fmt.Errorf("after %d reports: %s", sent.Load(), traffic.Field("total"))
		}
		return nil
	})
}

func TestAReportThatComesTooLateBlamesNobody(t *testing.T) {
	t.Parallel()
	var reachable atomic.Bool
	cutOff := onRequest(func(_ *api.ReportVerdictsRequest, send func() error) error {
		if !reachable.Load() {
			return errDown
		}
		return send()
	})
	address := startTestNode(t)
	shard := dial(t, client.Config{Servers: []string{address}, DialOptions: cutOff})
	check(t, shard, callOf(use, "early"), registry.WrongTargetType)
	shard.Report()
	check(t, shard, callOf(use, "late"), registry.WrongTargetType)
	shard.ExpireReport()
	reachable.Store(true)
	shard.Report()
	testnode.Get(t, address, "/v1/verdicts/top").Want(t, http.StatusOK, "dropped", "1", "players.0.identity", "late", "players.1", "absent")
}
