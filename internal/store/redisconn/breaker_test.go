package redisconn

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

const shortTimeout = 200 * time.Millisecond

// open tries again, since a loaded machine may miss a short timeout.
func open(t *testing.T, url string, timeout time.Duration) (client redis.UniversalClient) {
	t.Helper()
	testkit.Eventually(t, func() (err error) {
		client, err = Open(t.Context(), Config{URL: url, Timeout: timeout})
		return err
	})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// increment sends a script as package luarun does, but only once.
func increment(t *testing.T, client redis.UniversalClient) (int, error) {
	pipeline := client.Pipeline()
	count := pipeline.Eval(t.Context(), "return redis.call('INCR', KEYS[1])", []string{"count"})
	_, _ = pipeline.Exec(t.Context())
	return count.Int()
}

func awaitDown(t *testing.T, client redis.UniversalClient, cause string) {
	t.Helper()
	testkit.Eventually(t, func() error {
		_, err := increment(t, client)
		if !errors.Is(err, luarun.ErrDown) || !strings.Contains(err.Error(), cause) {
			return fmt.Errorf("not down because of %q: %w", cause, err)
		}
		return nil
	})
}

func awaitUp(t *testing.T, client redis.UniversalClient) {
	t.Helper()
	testkit.Eventually(t, func() error {
		_, err := increment(t, client)
		return err
	})
}

func TestAFaultShorterThanTheTimeoutLeavesNoTrace(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t)
	client := open(t, server.URL(), time.Minute)
	server.Kill()
	for range 4 * poolSize { // enough to make go-redis stop dialling
		if _, err := increment(t, client); !IsTemporary(err) || errors.Is(err, luarun.ErrDown) {
			t.Fatalf("got %v", err)
		}
	}
	testkit.Must(t, server.Up(testkit.Context(t)))
	_, err := increment(t, client)
	testkit.Must(t, err)
}

func TestADeadServerIsDownUntilItIsBack(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t)
	client := open(t, server.URL(), shortTimeout)
	for range 2 {
		server.Kill()
		awaitDown(t, client, "connection refused")
		testkit.Must(t, server.Up(testkit.Context(t)))
		awaitUp(t, client)
	}
}

func TestASilentServerIsSentNothingAndDialledAnew(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t)
	proxy := testkit.Proxy(t, server.Address())
	client := open(t, "redis://"+proxy.Address(), shortTimeout)
	// Single commands have a pool of their own, so this connection stays idle.
	var idle int64
	testkit.Eventually(t, func() (err error) {
		idle, err = client.ClientID(t.Context()).Result()
		return err
	})
	proxy.Set(rig.Fault{HoldReplies: true})
	awaitDown(t, client, "no answer")
	testkit.Must(t, server.Do(t.Context(), "SET", "count", 0).Err())
	awaitDown(t, client, "no answer")
	if count, err := server.Do(t.Context(), "GET", "count").Int(); count != 0 || err != nil {
		t.Errorf("%d scripts ran while it was down, %v", count, err)
	}

	proxy.Set(rig.Fault{})
	awaitUp(t, client)
	if id := client.ClientID(t.Context()).Val(); id == idle {
		t.Error("a connection from before the outage is used again")
	}
}

func TestClosingEndsTheProbes(t *testing.T) {
	server := testkit.Redis(t)
	proxy := testkit.Proxy(t, server.Address())
	before := goleak.IgnoreCurrent()
	client := open(t, "redis://"+proxy.Address(), shortTimeout)
	proxy.Set(rig.Fault{Refuse: true})
	awaitDown(t, client, "")
	testkit.Must(t, client.Close())
	testkit.Eventually(t, func() error { return goleak.Find(before) })
}
