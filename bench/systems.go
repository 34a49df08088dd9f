package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	"google.golang.org/grpc/metadata"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/cli/load"
	"github.com/shardwarden/shardwarden/registry"
)

var interval = time.Duration(load.RPC.MinIntervalMS) * time.Millisecond

// A system is a rate limiter, reached over one transport.
type system struct {
	name  string
	check load.Checker
}

// verify checks that the system really limits. It gets three tries, because a
// limiter's window may end between the two calls.
func (s system) verify(ctx context.Context) error {
	for try := range 3 {
		keys := []load.Key{{Player: identity(0), Target: fmt.Sprint("probe-", time.Now().UnixNano(), try)}}
		first, firstErr := s.check(ctx, keys)
		second, secondErr := s.check(ctx, keys)
		if err := errors.Join(firstErr, secondErr); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		if first == 1 && second == 0 {
			return nil
		}
	}
	return fmt.Errorf("%s must accept a call and refuse its repeat", s.name)
}

// keyText is the key of a limiter that knows nothing of players and targets.
func keyText(key load.Key) string { return key.Player + ":" + key.Target }

func redisRate(direct *redis.Client) system {
	limiter := redis_rate.NewLimiter(direct)
	limit := redis_rate.Limit{Rate: 1, Burst: 1, Period: interval}
	return system{"redis_rate", func(ctx context.Context, keys []load.Key) (int, error) {
		answer, err := limiter.Allow(ctx, keyText(keys[0]), limit)
		if err != nil {
			return 0, err
		}
		return answer.Allowed, nil
	}}
}

// setNX is the least that Redis can do for a check.
func setNX(direct *redis.Client) system {
	return system{"SET NX PX", func(ctx context.Context, keys []load.Key) (accepted int, _ error) {
		pipeline := direct.Pipeline()
		answers := make([]*redis.BoolCmd, len(keys))
		for i, key := range keys {
			answers[i] = pipeline.SetNX(ctx, keyText(key), "1", interval)
		}
		_, err := pipeline.Exec(ctx)
		for _, answer := range answers {
			if answer.Val() {
				accepted++
			}
		}
		return accepted, err
	}}
}

// shardwardenGRPC sends whole calls, so that the node runs every rule.
func shardwardenGRPC(node api.ShardwardenClient, shard, token string) system {
	bearer := "Bearer " + token
	fill := load.Calls(load.RPC)
	return system{ours, func(ctx context.Context, keys []load.Key) (int, error) {
		request := &api.CheckRequest{Shard: shard}
		for _, key := range keys {
			var call registry.Call
			fill(key, &call)
			request.Calls = append(request.Calls, api.FromCall(&call))
		}
		if token != "" {
			ctx = metadata.AppendToOutgoingContext(ctx, "authorization", bearer)
		}
		reply, err := node.Check(ctx, request)
		if err != nil {
			return 0, err
		}
		return countVerdicts(reply.GetVerdicts(), len(keys))
	}}
}

func shardwardenHTTP(endpoint *httpClient, shard string, rpcID int32) system {
	const body = `{"shard":%q,"calls":[{"rpc_id":%d,"sender":{"identity":%[3]q,"player":{"identity":%[3]q,"alive":true,"position":[10,0,10]}},` +
		`"target":{"id":%[4]q,"kinds":["Crate","ItemBase"],"owner":%[3]q,"position":[11,0,10]}}]}`
	return system{ours, func(ctx context.Context, keys []load.Key) (int, error) {
		var reply struct{ Verdicts []*api.Verdict }
		if err := endpoint.post(ctx, "/v1/check", fmt.Appendf(nil, body, shard, rpcID, keys[0].Player, keys[0].Target), &reply); err != nil {
			return 0, err
		}
		return countVerdicts(reply.Verdicts, 1)
	}}
}

func countVerdicts(verdicts []*api.Verdict, wanted int) (accepted int, _ error) {
	for _, verdict := range verdicts {
		if verdict.GetAccepted() {
			accepted++
		} else if verdict.GetReason() != string(registry.RateLimited) {
			return 0, errors.New(verdict.GetMessage())
		}
	}
	return accepted, expectAnswers(len(verdicts), wanted)
}

func expectAnswers(got, wanted int) error {
	if got != wanted {
		return fmt.Errorf("%d answers came for %d keys", got, wanted)
	}
	return nil
}
