package client_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

func TestAReportWhoseReplyIsLostCountsOnce(t *testing.T) {
	t.Parallel()
	var sent atomic.Int32
	loseFirstReply := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		err := invoke(ctx, method, request, reply, conn, options...)
		if method == api.Shardwarden_ReportVerdicts_FullMethodName && sent.Add(1) == 1 {
			return status.Error(codes.Unavailable, "the reply was lost")
		}
		return err
	}
	address := testnode.Start(t, node.Config{}).Address()
	shard := dial(t, client.Config{Servers: []string{address}, DialOptions: []grpc.DialOption{grpc.WithUnaryInterceptor(loseFirstReply)}})
	const crowd = 1000 // more than one report names
	for i := range crowd {
		check(t, shard, callOf(ping, "p1"), "")
		check(t, shard, callOf(use, strconv.Itoa(i)), registry.WrongTargetType)
	}
	testkit.Eventually(t, func() error {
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
	cutOff := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if method == api.Shardwarden_ReportVerdicts_FullMethodName && !reachable.Load() {
			return status.Error(codes.Unavailable, "the network is down")
		}
		return invoke(ctx, method, request, reply, conn, options...)
	}
	address := testnode.Start(t, node.Config{}).Address()
	shard := dial(t, client.Config{Servers: []string{address}, DialOptions: []grpc.DialOption{grpc.WithUnaryInterceptor(cutOff)}})
	check(t, shard, callOf(use, "early"), registry.WrongTargetType)
	shard.Report()
	check(t, shard, callOf(use, "late"), registry.WrongTargetType)
	shard.ExpireReport()
	reachable.Store(true)
	shard.Report()
	testnode.Get(t, address, "/v1/verdicts/top").Want(t, http.StatusOK, "dropped", "1", "players.0.identity", "late", "players.1", "absent")
}
