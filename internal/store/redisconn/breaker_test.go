package redisconn

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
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
func open(tb testing.TB, url string, timeout time.Duration) (client redis.UniversalClient) {
	tb.Helper()
	testkit.Eventually(tb, func() (err error) {
		client, err = Open(tb.Context(), Config{URL: url, Timeout: timeout})
		return err
	})
	tb.Cleanup(func() { _ = client.Close() })
	return client
}

// increment sends a script as package luarun does, but only once.
func increment(tb testing.TB, client redis.UniversalClient) (int, error) {
	pipeline := client.Pipeline()
	count := pipeline.Eval(tb.Context(), "return redis.call('INCR', KEYS[1])", []string{"count"})
	_, _ = pipeline.Exec(tb.Context())
	return count.Int()
}

func awaitDown(tb testing.TB, client redis.UniversalClient, cause string) {
	tb.Helper()
	testkit.Eventually(tb, func() error {
		_, err := increment(tb, client)
		if !errors.Is(err, luarun.ErrDown) || !strings.Contains(err.Error(), cause) {
			return fmt.Errorf("not down because of %q: %w", cause, err)
		}
		return nil
	})
}

func awaitUp(tb testing.TB, client redis.UniversalClient) {
	tb.Helper()
	testkit.Eventually(tb, func() error {
		_, err := increment(tb, client)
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

// BenchmarkOutage reports how long a command takes to fail while its server is down, and how
// long after the server's return the first one succeeds.
func BenchmarkOutage(b *testing.B) {
	restart := func(b *testing.B, server *rig.Redis) func() {
		return func() {
			testkit.Must(b, server.Up(testkit.Context(b)))
			testkit.Must(b, server.AwaitReply(testkit.Context(b), "0", "EXISTS", "count"))
		}
	}
	for name, setUp := range map[string]func(*testing.B) (url string, kill, revive func()){
		"standalone": func(b *testing.B) (string, func(), func()) {
			server := testkit.Redis(b)
			return server.URL(), server.Kill, restart(b, server)
		},
		"frozen": func(b *testing.B) (string, func(), func()) {
			server := testkit.Redis(b)
			return server.URL(), func() { server.Signal(syscall.SIGSTOP) }, func() { server.Signal(syscall.SIGCONT) }
		},
		"sentinel": func(b *testing.B) (string, func(), func()) {
			sentinel := testkit.Sentinel(b)
			return sentinel.URL(), sentinel.Master.Kill, restart(b, sentinel.Master)
		},
		"cluster": func(b *testing.B) (string, func(), func()) {
			cluster := testkit.RedisCluster(b)
			i := slices.IndexFunc(cluster.Masters, func(master *rig.Redis) bool { return master.Do(b.Context(), "EXISTS", "count").Err() == nil })
			return cluster.URL(), cluster.Masters[i].Kill, restart(b, cluster.Masters[i])
		},
	} {
		b.Run(name, func(b *testing.B) {
			url, kill, revive := setUp(b)
			client := open(b, url, time.Second)
			var untilDown, failing, recovery time.Duration
			for b.Loop() {
				kill()
				untilDown = max(untilDown, timeOf(func() { awaitDown(b, client, "") }))
				failing = max(failing, timeOf(func() { _, _ = increment(b, client) }))
				revive()
				recovery = max(recovery, timeOf(func() { awaitUp(b, client) }))
			}
			b.ReportMetric(float64(untilDown.Milliseconds()), "max-ms-until-down")
			b.ReportMetric(float64(failing.Microseconds()), "max-µs-to-fail")
			b.ReportMetric(float64(recovery.Milliseconds()), "max-ms-to-recover")
		})
	}
}

func timeOf(work func()) time.Duration {
	started := time.Now()
	work()
	return time.Since(started)
}
