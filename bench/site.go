package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/cli/load"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/registry"
)

// A site is a Redis and a cluster, with default settings.
type site struct {
	*bench
	store *redis.Client
	nodes []*rig.Node
	// token is a shard's, if the site is secure.
	token string
	// heartbeats is the heartbeat interval of the clients that are opened from here on.
	heartbeats time.Duration
}

func (b *bench) redis(ctx context.Context) (*rig.Redis, error) {
	dir, err := os.MkdirTemp(b.dir, "redis")
	if err != nil {
		return nil, err
	}
	server, err := rig.NewRedis(dir)
	if err != nil {
		return nil, err
	}
	b.cleanups = append(b.cleanups, server.Close)
	return server, server.Up(ctx)
}

// site starts a Redis and size nodes, without tokens.
func (b *bench) site(ctx context.Context, size int) (*site, error) {
	return b.customSite(ctx, size, b.nodeFlags, nil)
}

// customSite starts a Redis and size nodes with the given flags. security may be nil.
func (b *bench) customSite(ctx context.Context, size int, flags []string, security *rig.Security) (*site, error) {
	server, err := b.redis(ctx)
	if err != nil {
		return nil, err
	}
	return b.siteOn(ctx, server, server.URL(), size, flags, security)
}

// siteOn starts size nodes that reach server by redisURL.
func (b *bench) siteOn(ctx context.Context, server *rig.Redis, redisURL string, size int, flags []string, security *rig.Security) (*site, error) {
	dir, err := os.MkdirTemp(b.dir, "nodes")
	if err != nil {
		return nil, err
	}
	s := &site{bench: b, store: redis.NewClient(&redis.Options{Addr: server.Address()})}
	b.cleanups = append(b.cleanups, func() { _ = s.store.Close() })
	args := append([]string{"--redis", redisURL}, flags...)
	for i := range size {
		node, err := rig.NewNode(b.binary, dir, "n"+strconv.Itoa(i+1), args...)
		if err != nil {
			return nil, err
		}
		b.cleanups = append(b.cleanups, node.Close)
		if security != nil {
			node.Secure(*security)
		}
		if err := node.Up(ctx); err != nil {
			return nil, err
		}
		s.nodes = append(s.nodes, node)
		args = append(args, "--join", node.Address())
	}
	if security != nil {
		s.token, err = s.nodes[0].ShardToken(ctx, "bench*")
	}
	return s, err
}

// transports returns the first node as three systems: through the Go client, unary gRPC and HTTP.
func (s *site) transports(ctx context.Context) (stream, unary, web system, _ error) {
	const name = "bench"
	shard, err := s.shard(ctx, 0, name)
	if err != nil {
		return stream, unary, web, err
	}
	conn, err := s.dial(s.nodes[0].GRPCAddress())
	endpoint := s.httpClient(s.nodes[0].Address())
	endpoint.token = s.token
	stream = system{ours, load.Through(shard, load.RPC)}
	unary = shardwardenGRPC(api.NewShardwardenClient(conn), name, s.token)
	web = shardwardenHTTP(endpoint, name, load.RPC.ID)
	return stream, unary, web, err
}

// shard returns a client of one node, which has registered the RPC to check.
func (s *site) shard(ctx context.Context, node int, name string) (*client.Client, error) {
	return s.open(ctx, client.Config{GRPCServers: []string{s.nodes[node].GRPCAddress()}, Shard: name})
}

// open adds the site's own settings to config.
func (s *site) open(ctx context.Context, config client.Config) (*client.Client, error) {
	config.Token = s.token
	config.HeartbeatInterval = s.heartbeats
	config.Logger = slog.New(slog.DiscardHandler)
	shard, err := client.New(ctx, config)
	if err != nil {
		return nil, err
	}
	s.cleanups = append(s.cleanups, shard.Close)
	if _, registered := shard.Definition(load.RPC.ID); !registered {
		_, err = shard.Apply(ctx, load.Manifest, registry.ApplyOptions{})
	}
	return shard, err
}

func applyModule(ctx context.Context, shard *client.Client, module registry.Module) error {
	_, err := shard.Apply(ctx, registry.Manifest{Modules: []registry.Module{module}}, registry.ApplyOptions{})
	return err
}

// shards returns clients that take the nodes in turn.
func (s *site) shards(ctx context.Context, count int) (shards []*client.Client, _ error) {
	for i := range count {
		shard, err := s.shard(ctx, i%len(s.nodes), fmt.Sprint("bench-", i))
		if err != nil {
			return nil, err
		}
		shards = append(shards, shard)
	}
	return shards, nil
}

// byPlayer sends a request through the shard of its first player.
func byPlayer(shards []*client.Client) load.Checker {
	checkers := mapSlice(shards, func(shard *client.Client) load.Checker { return load.Through(shard, load.RPC) })
	return func(ctx context.Context, keys []load.Key) (int, error) {
		return checkers[keys[0].Number%len(shards)](ctx, keys)
	}
}

// metric reads one series without labels.
func (s *site) metric(ctx context.Context, node int, name string) (float64, error) {
	metrics, err := httpclient.Do(ctx, http.MethodGet, s.nodes[node].Address(), "/metrics", nil)
	if err != nil {
		return 0, err
	}
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(metrics)
	if match == nil {
		return 0, fmt.Errorf("%s has no metric %s", s.nodes[node].ID, name)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}

// storeBytes is what Redis has allocated, less the buffers of its connections.
func (s *site) storeBytes(ctx context.Context) (int, error) {
	info, err := s.store.InfoMap(ctx, "memory").Result()
	if err != nil {
		return 0, err
	}
	number := func(name string) int {
		value, _ := strconv.Atoi(strings.TrimSpace(info["Memory"][name])) // digits
		return value
	}
	return number("used_memory") - number("mem_clients_normal"), nil
}
