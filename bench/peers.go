package main

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/internal/cli/load"
)

const (
	ours       = "Shardwarden"
	envoy      = "Envoy ratelimit"
	gubernator = "Gubernator"
)

// envoyGRPC needs the domain "bench" with a descriptor "key", limited to one a
// second, which is its smallest window.
func envoyGRPC(conn *grpc.ClientConn) system {
	const under, over = 1, 2
	return system{envoy, func(ctx context.Context, keys []load.Key) (accepted int, _ error) {
		request := message(nil).text(1, "bench")
		var entry, descriptor message
		for _, key := range keys {
			entry = entry[:0].text(1, "key").text(2, keyText(key))
			descriptor = descriptor[:0].nested(1, entry)
			request = request.nested(2, descriptor)
		}
		reply, err := request.send(ctx, conn, "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit")
		if err != nil {
			return 0, err
		}
		answers := 0
		for status := range reply.each(2) {
			answers++
			switch status.numberAt(1) {
			case under:
				accepted++
			case over:
			default:
				return 0, errors.New("a status is neither OK nor OVER_LIMIT")
			}
		}
		return accepted, expectAnswers(answers, len(keys))
	}}
}

func envoyHTTP(endpoint *httpClient) system {
	const body = `{"domain":"bench","descriptors":[{"entries":[{"key":"key","value":%q}]}]}`
	return system{envoy, func(ctx context.Context, keys []load.Key) (int, error) {
		var reply struct{ OverallCode string }
		if err := endpoint.post(ctx, "/json", fmt.Appendf(nil, body, keyText(keys[0])), &reply); err != nil {
			return 0, err
		}
		return acceptedIf(reply.OverallCode, "OK", "OVER_LIMIT")
	}}
}

func gubernatorGRPC(conn *grpc.ClientConn) system {
	return system{gubernator, func(ctx context.Context, keys []load.Key) (accepted int, _ error) {
		var request, one message
		for _, key := range keys {
			// name, key, hits, limit, duration
			one = one[:0].text(1, "bench").text(2, keyText(key)).number(3, 1).number(4, 1).number(5, interval.Milliseconds())
			request = request.nested(1, one)
		}
		reply, err := request.send(ctx, conn, "/pb.gubernator.V1/GetRateLimits")
		if err != nil {
			return 0, err
		}
		answers := 0
		for answer := range reply.each(1) {
			// An error comes inside a successful reply, beside the status "under the limit".
			for failure := range answer.each(5) {
				return 0, errors.New(string(failure))
			}
			answers++
			if answer.numberAt(1) == 0 {
				accepted++
			}
		}
		return accepted, expectAnswers(answers, len(keys))
	}}
}

func gubernatorHTTP(endpoint *httpClient) system {
	const body = `{"requests":[{"name":"bench","uniqueKey":%q,"hits":1,"limit":1,"duration":%d}]}`
	return system{gubernator, func(ctx context.Context, keys []load.Key) (int, error) {
		var reply struct {
			Responses []struct{ Status, Error string }
		}
		if err := endpoint.post(ctx, "/v1/GetRateLimits", fmt.Appendf(nil, body, keyText(keys[0]), interval.Milliseconds()), &reply); err != nil {
			return 0, err
		}
		if len(reply.Responses) != 1 || reply.Responses[0].Error != "" {
			return 0, fmt.Errorf("the reply is %+v", reply)
		}
		return acceptedIf(reply.Responses[0].Status, "UNDER_LIMIT", "OVER_LIMIT")
	}}
}

func acceptedIf(status, under, over string) (int, error) {
	switch status {
	case under:
		return 1, nil
	case over:
		return 0, nil
	default:
		return 0, fmt.Errorf("the status is %q", status)
	}
}
