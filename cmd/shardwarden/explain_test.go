package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

// printed runs a command, and returns an error unless its output has the wanted words, however they are spaced.
func printed(t *testing.T, wanted string, args ...string) error {
	t.Helper()
	result := testkit.Run(t, args...)
	words := strings.Join(strings.Fields(result.Stdout), " ")
	if result.Code != 0 || !strings.Contains(words, wanted) {
		return fmt.Errorf("%q: exit code %d, and no %q in: %s%s", args, result.Code, wanted, words, result.Stderr)
	}
	return nil
}

func TestTopKeepsToItsWindow(t *testing.T) {
	t.Parallel()
	var now atomic.Int64
	now.Store(time.Now().UnixNano())
	var config node.Config
	config.History.Now = func() time.Time { return time.Unix(0, now.Load()) }
	address := testnode.Start(t, config).Address()
	server := testnode.Endpoint{TB: t, Address: address}
	server.Post("/v1/registry/apply", `{"modules": [{"name": "Game", "range": {"min": 1, "max": 9},
		"rpcs": [{"name": "Heal", "id": 1, "direction": "client_to_server"}]}]}`)
	refuse := func(count int, reason string) {
		server.Post("/v1/verdicts/report", `{"shard": "eu", "verdicts": [{"rpc_id": 1, "identity": "ada", "reason": %q, "count": %d}]}`, reason, count)
	}
	awaitTop := func(last, wanted string) {
		t.Helper()
		testkit.Eventually(t, func() error { return printed(t, wanted, "top", "--server", address, "--last", last) })
	}

	refuse(500, "too_far")
	awaitTop("5m", "ada 500 Game.Heal too_far eu")
	now.Add(int64(6 * time.Minute))
	refuse(1, "too_far")
	refuse(50, "rate_limited")
	awaitTop("5m", "ada 51 Game.Heal rate_limited eu RPC COUNT REASON Game.Heal 50 rate_limited Game.Heal 1 too_far")
	awaitTop("1h", "ada 551 Game.Heal too_far eu")
}

func TestShardsLeadsPastTheFirstTwoThousand(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{Store: connstate.Config{ShardTimeout: time.Hour}}).Address()
	server := testnode.Endpoint{TB: t, Address: address}
	for i := 2000; i >= 0; i-- {
		server.Post("/v1/shards/heartbeat", `{"shard": "s%04d"}`, i)
	}
	// Of all shards, this one is the furthest from its timeout.
	server.Post("/v1/players/connect", `{"shard": "s0000", "identity": "ada"}`)
	testnode.Get(t, address, "/v1/shards/list").Want(t, http.StatusOK,
		"truncated", "true", "shards.0.shard", "s0000", "shards.0.state", "alive", "shards.1999.shard", "s1999")
	testnode.Get(t, address, "/v1/shards/list?all=true").Want(t, http.StatusOK, "truncated", "false")

	testkit.Must(t, printed(t, "With --all", "shards", "--server", address))
	testkit.Must(t, printed(t, "s2000 alive 0", "shards", "--server", address, "--all"))
}
