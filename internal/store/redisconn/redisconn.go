// Package redisconn opens a standalone, Sentinel or Cluster Redis from one URL.
// Its errors never hold a password.
package redisconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	connectTimeout = 3 * time.Second
	// poolSize is per server. Checks need two connections; the rest serve
	// connects, marks and heartbeats.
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
	// Timeout bounds each dial, read and write. The default is one second.
	Timeout time.Duration
}

// go-redis would print each failed dial to standard error. Callers log those errors instead.
var disableLogging = sync.OnceFunc(logging.Disable)

// Open returns a client that has answered a ping.
func Open(ctx context.Context, config Config) (redis.UniversalClient, error) {
	disableLogging()
	config.Timeout = cmp.Or(config.Timeout, time.Second)
	options, err := clientOptions(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, max(connectTimeout, config.Timeout))
	defer cancel()
	client, err := connect(ctx, options)
	if err != nil {
		_ = client.Close() // the first error says more
		// A server that does not know a command quotes its arguments, even AUTH's.
		reason, _, _ := strings.Cut(err.Error(), ", with args")
		return nil, fmt.Errorf("cannot use Redis at %s: %s", strings.Join(options.Addrs, ", "), strings.ReplaceAll(reason, "\n", "; "))
	}
	return client, nil
}

// connect finds out what kind of server it is, and returns a client of that kind. It also
// returns one with an error, for the caller to close.
func connect(ctx context.Context, options *redis.UniversalOptions) (redis.UniversalClient, error) {
	client := redis.NewUniversalClient(options)
	if options.MasterName != "" || len(options.Addrs) > 1 {
		err := client.Ping(ctx).Err()
		if errors.Is(err, redis.Nil) {
			err = errors.New("no sentinel knows a master by the master_name in the URL")
		}
		return client, err
	}
	// An ACL can forbid INFO and CLUSTER, but not HELLO.
	greeting, err := client.Do(ctx, "HELLO").Slice()
	if _, refused := errors.AsType[redis.Error](err); refused {
		return client, client.Ping(ctx).Err()
	}
	says := func(field, value string) bool {
		i := slices.Index(greeting, any(field))
		return i >= 0 && i+1 < len(greeting) && greeting[i+1] == value
	}
	switch {
	case says("mode", "sentinel"):
		return client, errors.New("it is a sentinel; add ?master_name=NAME to the URL")
	case says("mode", "cluster"):
		_ = client.Close() // it was only needed for HELLO
		options.IsClusterMode = true
		client = redis.NewUniversalClient(options)
		return client, client.Ping(ctx).Err()
	case says("role", "replica"):
		return client, errors.New("it is a replica; name its master, or a sentinel")
	default:
		return client, err
	}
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
	return &redis.UniversalOptions{
		Addrs:     append([]string{first.Addr}, query["addr"]...),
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
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}, nil
}

//nolint:nilnil // no configuration means no TLS
func (c Config) tls(wanted bool) (*tls.Config, error) {
	if !wanted {
		if c.CAFile != "" || c.CertFile != "" || c.KeyFile != "" {
			return nil, errors.New("certificates for Redis need a URL that starts with rediss://")
		}
		return nil, nil
	}
	// With no ServerName, each server is checked against the name it is dialled by.
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", c.CAFile)
		}
	}
	if c.CertFile != "" || c.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("the client certificate for Redis: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
