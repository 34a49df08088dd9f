package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/internal/cli/load"
)

const (
	steadyRate = 20_000
	// pacedCallers is high enough that no system ever waits for a free caller.
	pacedCallers = 512
)

type checksCommand struct {
	turns
	Only   []string `default:"singles,batches,grpc,http,alone,steady,local" enum:"singles,batches,grpc,http,alone,steady,local" help:"The kinds of work to measure."`
	Joined int      `default:"50000" trial:"2000" help:"Players in the keys of the local work."`

	EnvoyGRPC      string `help:"Address of Envoy ratelimit."  name:"envoy-grpc"      placeholder:"HOST:PORT"`
	EnvoyHTTP      string `help:"Its HTTP address."            name:"envoy-http"      placeholder:"HOST:PORT"`
	GubernatorGRPC string `help:"Address of Gubernator."       name:"gubernator-grpc" placeholder:"HOST:PORT"`
	GubernatorHTTP string `help:"Its HTTP address."            name:"gubernator-http" placeholder:"HOST:PORT"`
}

// A systemSet has every system to compare, by transport. A peer without an address is left out.
type systemSet struct {
	client, grpc, http, redisRate, setNX system
	grpcPeers, httpPeers                 []system
}

func (c *checksCommand) Run(ctx context.Context, b *bench) error {
	f, err := c.startSystems(ctx, b)
	if err != nil {
		return err
	}
	for _, one := range slices.Concat([]system{f.client, f.grpc, f.http, f.redisRate, f.setNX}, f.grpcPeers, f.httpPeers) {
		if err := one.verify(ctx); err != nil {
			return err
		}
	}
	for _, kind := range c.Only {
		switch kind {
		case "singles":
			err = c.compare(ctx, "64 callers, single checks", load.Plan{Callers: callers}, append([]system{f.client, f.redisRate}, f.grpcPeers...))
		case "batches":
			err = c.compare(ctx, "Batches of 100", load.Plan{Batch: batchSize}, append([]system{f.client, f.setNX}, f.grpcPeers...))
		case "grpc":
			err = c.compare(ctx, "Unary gRPC, 64 callers", load.Plan{Callers: callers}, append([]system{f.grpc}, f.grpcPeers...))
		case "http":
			err = c.compare(ctx, "HTTP/JSON, 64 callers", load.Plan{Callers: callers}, append([]system{f.http}, f.httpPeers...))
		case "alone":
			err = c.compare(ctx, "One caller", load.Plan{Callers: 1}, append([]system{f.client}, f.grpcPeers...))
		case "steady":
			err = c.steady(ctx, f)
		case "local":
			err = c.local(ctx, b, f.grpcPeers)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *checksCommand) startSystems(ctx context.Context, b *bench) (*systemSet, error) {
	site, err := b.site(ctx, 1)
	if err != nil {
		return nil, err
	}
	f := &systemSet{}
	f.client, f.grpc, f.http, err = site.transports(ctx)
	if err != nil {
		return nil, err
	}
	// The Redis-based limiters get their own Redis, or their keys would expire during our turns.
	server, err := b.redis(ctx)
	if err != nil {
		return nil, err
	}
	direct := redis.NewClient(&redis.Options{Addr: server.Address(), PoolSize: callers})
	b.cleanups = append(b.cleanups, func() { _ = direct.Close() })
	f.redisRate = redisRate(direct)
	f.setNX = setNX(direct)
	peers := []struct {
		name, grpcAddress, httpAddress string
		grpc                           func(*grpc.ClientConn) system
		http                           func(*httpClient) system
	}{
		{envoy, c.EnvoyGRPC, c.EnvoyHTTP, envoyGRPC, envoyHTTP},
		{gubernator, c.GubernatorGRPC, c.GubernatorHTTP, gubernatorGRPC, gubernatorHTTP},
	}
	for _, peer := range peers {
		if peer.grpcAddress == "" || peer.httpAddress == "" {
			fmt.Printf("%s lacks an address, and is left out where it needs that; see --help\n", peer.name)
		}
		if peer.httpAddress != "" {
			f.httpPeers = append(f.httpPeers, peer.http(b.httpClient(peer.httpAddress)))
		}
		if peer.grpcAddress != "" {
			conn, err := b.dial(peer.grpcAddress)
			if err != nil {
				return nil, err
			}
			f.grpcPeers = append(f.grpcPeers, peer.grpc(conn))
		}
	}
	return f, nil
}

// compare measures the systems, and prints the first one's ratio to each of the others.
func (c *checksCommand) compare(ctx context.Context, title string, plan load.Plan, systems []system) error {
	all, err := c.runInTurns(ctx, title, mapSlice(systems, func(s system) contender {
		if plan.Batch > 0 {
			return s.inBatches(ctx, players)
		}
		return s.withLoad(plan)
	})...)
	if err != nil {
		return err
	}
	for _, other := range all[1:] {
		if plan.Callers == 1 {
			printRatio("p50 over that of "+other.name, float64(all[0].p50)/float64(other.p50))
		} else {
			printRatio("times "+other.name, all[0].perSecond/other.perSecond)
		}
	}
	return nil
}

// local gives the same keys to TryCheck, and to each peer both singly and in batches.
func (c *checksCommand) local(ctx context.Context, b *bench, peers []system) error {
	// Stop this site afterwards, so that its joined players do not affect the other kinds of work.
	defer b.cleanUpTo(len(b.cleanups))
	_, _, joined, err := b.joinedSite(ctx, 1, c.Joined)
	if err != nil {
		return err
	}
	inProcess := tryCheckSystem(joined)
	if err := inProcess.verify(ctx); err != nil {
		return err
	}
	// Timing each call would cost more than the call, so they are timed by the hundred.
	contenders := []contender{inProcess.withLoad(load.Plan{Callers: runtime.GOMAXPROCS(0), Batch: batchSize, Players: c.Joined})}
	for _, peer := range peers {
		single := system{peer.name + ", singly", peer.check}
		batched := system{peer.name + ", batches", peer.check}
		contenders = append(contenders, single.withLoad(load.Plan{Callers: callers, Players: c.Joined}), batched.inBatches(ctx, c.Joined))
	}
	all, err := c.runInTurns(ctx, "Local verdicts, beside single checks from 64 callers and batches of 100", contenders...)
	if err != nil {
		return err
	}
	for _, other := range all[1:] {
		printRatio("times "+other.name, all[0].perSecond/other.perSecond)
	}
	return nil
}

// steady has each peer run at the highest rate that it holds, up to ours.
func (c *checksCommand) steady(ctx context.Context, f *systemSet) error {
	at := func(s system, rate int) contender {
		s.name = fmt.Sprintf("%s at %d", s.name, rate)
		return s.withLoad(load.Plan{Callers: pacedCallers, Rate: rate})
	}
	contenders := []contender{at(f.client, steadyRate)}
	for _, peer := range f.grpcPeers {
		// It must hold the rate twice in a row, so that one lucky turn does not count.
		rate := steadyRate
		for held := 0; rate > 0 && held < 2; {
			result := at(peer, rate).run(ctx, c.Length)
			if holds(result, rate) {
				held++
				continue
			}
			held = 0
			rate -= steadyRate / 10
		}
		if rate == 0 {
			return fmt.Errorf("%s holds no rate", peer.name)
		}
		contenders = append(contenders, at(peer, rate))
	}
	all, err := c.runInTurns(ctx, "A fixed rate", contenders...)
	if err != nil {
		return err
	}
	for _, other := range all[1:] {
		printRatio("p99 over that of "+other.name, float64(all[0].p99)/float64(other.p99))
	}
	return nil
}

// holds reports whether a system kept up with the rate. It is strict about latency: a peer
// at the edge of its capacity would have a long queue, which would make us look better.
func holds(result load.Result, rate int) bool {
	return result.Failed+result.Skipped == 0 && result.PerSecond() >= 0.99*float64(rate) && result.P99 < 25*time.Millisecond
}
