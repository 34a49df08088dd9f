// Package redisconn opens a standalone, Sentinel or Cluster Redis from one URL, and finds
// out what the server can do. Its errors never hold a password.
//
// Each server has a breaker (breaker.go), which fails commands at once while that server is
// known to be down.
package redisconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/shardwarden/shardwarden/internal/shared/neterr"
	"github.com/shardwarden/shardwarden/internal/store/keyspace"
	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

const (
	connectTimeout = 3 * time.Second
	// poolSize is per server. The stores together take at most 23 connections, of
	// which two are for checks: see package luarun.
	poolSize = 32
)

// Config says where Redis is.
type Config struct {
	// URL is redis://[user:password@]host:port[/db], or rediss:// for TLS. The
	// query may add servers (addr), and name a Sentinel's master (master_name,
	// sentinel_username, sentinel_password). A Cluster is recognised by itself.
	URL string
	// Password overrides the one in URL.
	Password string
	// CAFile, CertFile and KeyFile are for TLS.
	CAFile, CertFile, KeyFile string
	// Prefix is that of the stores' keys. An ACL may allow no others.
	Prefix string
	// Timeout bounds each dial, read and write. A server that has failed for this long is
	// down. The default is one second.
	Timeout time.Duration
}

// go-redis would print each failed dial to standard error. Callers log those errors instead.
var disableLogging = sync.OnceFunc(logging.Disable)

// Open returns a client of a server that can run the stores' scripts. If it fails,
// [IsTemporary] says whether another try may succeed.
func Open(ctx context.Context, config Config) (redis.UniversalClient, error) {
	disableLogging()
	config.Timeout = cmp.Or(config.Timeout, time.Second)
	options, err := clientOptions(config)
	if err != nil {
		return nil, err
	}
	client, err := connect(ctx, config, options)
	if err == nil {
		return client, nil
	}
	_ = client.Close() // the first error says more
	if neterr.IsUnreachable(causeOf(err)) {
		err = cmp.Or(tlsMismatch(ctx, options), err)
	}
	text := fmt.Sprintf("cannot use Redis at %s: %s", strings.Join(options.Addrs, ", "), describe(err))
	return nil, &openError{text: text, temporary: IsTemporary(err)}
}

// connect finds out what kind of server it is, and returns a client of that kind. It also
// returns one with an error, for the caller to close.
func connect(ctx context.Context, config Config, options *redis.UniversalOptions) (redis.UniversalClient, error) {
	ctx, cancel := context.WithTimeout(ctx, max(connectTimeout, config.Timeout))
	defer cancel()
	keys := keyspace.New(config.Prefix)
	client := newClient(options, keys)
	hello, err := greetOwner(ctx, client, keys)
	switch {
	case errors.Is(causeOf(err), redis.Nil):
		return client, errors.New("no sentinel knows a master by the master_name in the URL")
	case err != nil:
		return client, err
	case hello.mode == "sentinel":
		return client, errors.New("it is a sentinel; add ?master_name=NAME to the URL")
	case hello.mode == "cluster":
		_ = client.Close() // it was only needed for HELLO
		options.IsClusterMode = true
		client = newClient(options, keys)
	case hello.role == "replica" && options.MasterName == "":
		return client, errors.New("it is a replica; name its master, or a sentinel")
	}
	if err := hello.checkVersion(); err != nil {
		return client, err
	}
	if err := checkScripts(ctx, client, keys); err != nil || hello.mode == "cluster" {
		return client, err
	}
	crosses, err := scriptsCrossSlots(ctx, client, keys)
	if err != nil || crosses {
		return client, err
	}
	return luarun.Sharded(client), nil
}

// newClient gives each server that holds data a breaker of its own.
func newClient(options *redis.UniversalOptions, keys *keyspace.Keyspace) redis.UniversalClient {
	client := redis.NewUniversalClient(options)
	addBreaker := func(server *redis.Client, findMasters func(context.Context)) {
		server.AddHook(&breaker{server: server, timeout: options.ReadTimeout, key: ownerKey(keys), findMasters: findMasters})
	}
	switch client := client.(type) {
	case *redis.ClusterClient:
		client.OnNewNode(func(server *redis.Client) { addBreaker(server, client.ReloadState) })
	case *redis.Client:
		addBreaker(client, func(context.Context) {}) // with Sentinel, each dial asks for the master
	}
	return client
}

// clientOptions is not a method, to save build time: a method would make every package that
// names Config compile go-redis's types.
func clientOptions(c Config) (*redis.UniversalOptions, error) {
	first, query, err := parseURL(c.URL)
	if err != nil {
		return nil, err
	}
	secure, err := c.tls(first.TLSConfig != nil)
	if err != nil {
		return nil, err
	}
	addresses := append([]string{first.Addr}, query["addr"]...)
	return &redis.UniversalOptions{
		Addrs:     addresses,
		Dialer:    newDialer(addresses, secure, c.Timeout),
		DB:        first.DB,
		TLSConfig: secure,
		Username:  first.Username,
		Password:  cmp.Or(c.Password, first.Password),

		MasterName:       query.Get("master_name"),
		SentinelUsername: query.Get("sentinel_username"),
		SentinelPassword: query.Get("sentinel_password"),

		PoolSize: poolSize, MaxActiveConns: poolSize, Protocol: 2, DisableIdentity: true,
		ContextTimeoutEnabled: true, DialTimeout: c.Timeout, ReadTimeout: c.Timeout, WriteTimeout: c.Timeout,
		// Package luarun retries, until its own deadline.
		MaxRetries: -1, DialerRetries: 1,
		MaintNotificationsConfig: noMaintenanceNotices(),
	}, nil
}

func noMaintenanceNotices() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}
