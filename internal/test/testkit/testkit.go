// Package testkit starts the processes of package rig for a test. Whatever it starts is
// stopped when the test ends, and a failed test prints the nodes' logs. Each process has
// its own ports and folder, so tests may run in parallel.
//
// Most functions fail the test on an error, so call them from the test's own goroutine.
package testkit

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/rig"
)

// waitTimeout bounds every wait. It is far above any real delay, so that a slow machine
// does not fail a test.
const waitTimeout = 60 * time.Second

// Context ends with the test, or after a minute.
func Context(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), waitTimeout)
	tb.Cleanup(cancel)
	return ctx
}

// Eventually waits until check returns nil.
func Eventually(tb testing.TB, check func() error) {
	tb.Helper()
	Must(tb, rig.Until(Context(tb), check))
}

// Must fails the test if err is set.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Redis starts a redis-server with any further arguments.
func Redis(tb testing.TB, args ...string) *rig.Redis {
	tb.Helper()
	NeedRedis(tb)
	server, err := rig.NewRedis(tb.TempDir(), args...)
	Must(tb, err)
	tb.Cleanup(server.Close)
	Must(tb, server.Up(Context(tb)))
	return server
}

// Ports reserves a block of free ports until the test ends.
func Ports(tb testing.TB) rig.Ports {
	tb.Helper()
	ports, err := rig.ReservePorts()
	Must(tb, err)
	tb.Cleanup(func() { _ = ports.Close() }) // the block is free either way
	return ports
}

// Proxy starts a proxy in front of target.
func Proxy(tb testing.TB, target string) *rig.Proxy {
	tb.Helper()
	proxy, err := rig.NewProxy("127.0.0.1:0", target)
	Must(tb, err)
	tb.Cleanup(proxy.Close)
	return proxy
}

// NeedRedis skips the test if there is no redis-server. Under "make test", which
// skips nothing, it fails instead.
func NeedRedis(tb testing.TB) {
	tb.Helper()
	_, err := rig.RedisServer()
	if err == nil {
		return
	}
	if os.Getenv("TEST_SKIPS_NOTHING") != "" {
		tb.Fatal(err)
	}
	announceSkip(tb.Name())
	tb.Skip("needs redis-server; make test gets it")
}

var announcing sync.Mutex

// announceSkip makes a skip visible, although "go test" hides the output of a package that
// passes. It writes to the standard error of "go test" itself where the system allows
// that, and otherwise to the terminal.
func announceSkip(test string) {
	announcing.Lock()
	defer announcing.Unlock()
	for _, path := range []string{fmt.Sprintf("/proc/%d/fd/2", os.Getppid()), "/dev/tty"} {
		if out, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err == nil { //nolint:gosec // fixed paths
			_, _ = fmt.Fprintf(out, "SKIP %s: no redis-server (make test gets it)\n", test)
			_ = out.Close()
			return
		}
	}
}
