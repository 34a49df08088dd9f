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
	"net/url"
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
	connectWait = 3 * time.Second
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

// go-redis would print each failed dial, past our logger. Callers report them.
var silence = sync.OnceFunc(logging.Disable)

// Open returns a client that has answered a ping.
func Open(ctx context.Context, config Config) (redis.UniversalClient, error) {
	silence()
	config.Timeout = cmp.Or(config.Timeout, time.Second)
	options, err := config.options()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectWait)
	defer cancel()
	client := redis.NewUniversalClient(options)
	err = client.Ping(ctx).Err()
	if _, plain := client.(*redis.Client); err == nil && plain && options.MasterName == "" && client.ClusterSlots(ctx).Err() == nil {
		options.IsClusterMode = true
		err, client = client.Close(), redis.NewUniversalClient(options)
	}
	if err != nil {
		_ = client.Close() // the first error says more
		return nil, fmt.Errorf("cannot use Redis at %s: %s", strings.Join(options.Addrs, ", "), strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return client, nil
}

func (c Config) options() (*redis.UniversalOptions, error) {
	parsed, err := url.Parse(c.URL)
	if err != nil || (parsed.Scheme != "redis" && parsed.Scheme != "rediss") {
		return nil, errors.New("the Redis URL must look like redis://[user:password@]host:port, with special characters percent-encoded")
	}
	query := parsed.Query()
	for name := range query {
		if known := []string{"addr", "master_name", "sentinel_username", "sentinel_password"}; !slices.Contains(known, name) {
			return nil, fmt.Errorf("the Redis URL has an unknown option; the options are %s", strings.Join(known, ", "))
		}
	}
	parsed.RawQuery = ""
	first, err := redis.ParseURL(parsed.String())
	if err != nil {
		return nil, errors.New("the path of the Redis URL must be a database number")
	}
	secure, err := c.tls(first.TLSConfig != nil)
	if err != nil {
		return nil, err
	}
	return &redis.UniversalOptions{
		Addrs: append([]string{first.Addr}, query["addr"]...), DB: first.DB, TLSConfig: secure,
		Username: first.Username, Password: cmp.Or(c.Password, first.Password),
		MasterName: query.Get("master_name"), SentinelUsername: query.Get("sentinel_username"), SentinelPassword: query.Get("sentinel_password"),

		PoolSize: poolSize, MaxActiveConns: poolSize, Protocol: 2, DisableIdentity: true,
		ContextTimeoutEnabled: true, DialTimeout: c.Timeout, ReadTimeout: c.Timeout, WriteTimeout: c.Timeout,
		// Package connstate does the retrying, until its own deadline.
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
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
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
