package backends

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// launch starts a node without waiting for it.
func launch(t *testing.T, args ...string) shard {
	t.Helper()
	s := shard{testkit.NewNode(t, "n1", append([]string{"--log-level", "debug"}, args...)...), t}
	testkit.Must(t, s.Start())
	return s
}

// wantWaiting expects a node that lives, is not ready, and says for what it waits.
func (s shard) wantWaiting(backends string) {
	s.t.Helper()
	ctx := testkit.Context(s.t)
	testkit.Must(s.t, s.Await(ctx, func() error {
		_, err := httpclient.Do(ctx, http.MethodGet, s.Address(), "/readyz", nil)
		if err == nil || api.AsError(err).GetCode() != api.CodeUnavailable || !strings.Contains(err.Error(), "waiting for "+backends+";") {
			return fmt.Errorf("/readyz gives %w", err)
		}
		return nil
	}))
	_, err := httpclient.Do(ctx, http.MethodGet, s.Address(), "/livez", nil)
	testkit.Must(s.t, err)
	// A client must move on to the next node at once.
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.GRPCAddress())
	testkit.Must(s.t, err)
	defer conn.Close()
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		s.t.Errorf("the gRPC port gives %v", err)
	}
}

func (s shard) wantStarted() {
	s.t.Helper()
	testkit.Must(s.t, s.AwaitReady(testkit.Context(s.t)))
	testkit.Eventually(s.t, func() error { return s.post("/v1/registry/apply", manifest, new(any)) })
	testkit.Eventually(s.t, func() error { return s.checkVerdicts(ratedRPC, "accepted", newIdentities(40)...) })
}

// restartLoading restarts a server, which then answers LOADING until finish is called.
func restartLoading(t *testing.T, server *rig.Redis) (finish func()) {
	t.Helper()
	const fill = "for i = 1, 2000 do redis.call('SET', 'filler' .. i, string.rep('x', 1024)) end return 1"
	testkit.Must(t, server.Do(t.Context(), "EVAL", fill, 0).Err())
	testkit.Must(t, server.Do(t.Context(), "CONFIG", "SET", "rdbcompression", "no").Err())
	testkit.Must(t, server.Do(t.Context(), "SAVE").Err())
	server.Kill()
	server.Args = append(server.Args, "--key-load-delay", "30000", "--loading-process-events-interval-bytes", "1024")
	testkit.Must(t, server.Up(testkit.Context(t)))
	return func() { testkit.Must(t, server.Do(t.Context(), "CONFIG", "SET", "key-load-delay", 0).Err()) }
}

func TestNodeWaitsForRedisAndNATS(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t, "--requirepass", secret)
	server.Kill()
	outside := newNATS(t)
	s := launch(t, "--redis", "redis://:"+secret+"@"+server.Address(), "--nats", outside.url("node:"+secret+"@"))
	s.wantWaiting("Redis and NATS")
	testkit.AwaitLog(t, s.Node, `msg="waiting for Redis" because="cannot use Redis at `+server.Address())
	testkit.AwaitLog(t, s.Node, `msg="waiting for NATS" because="cannot use NATS: `+outside.ports.Address(0))

	testkit.Must(t, server.Up(testkit.Context(t)))
	s.wantWaiting("NATS")
	outside.up()
	s.wantStarted()
	s.wantSecretHidden()
	// The Raft port has been handed on too.
	testkit.Node(t, "n2", "--redis", "redis://:"+secret+"@"+server.Address(), "--nats", outside.url(""), "--join", s.Address())
}

func TestNodeWaitsForALoadingRedis(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t)
	finish := restartLoading(t, server)
	s := launch(t, "--redis", server.URL())
	s.wantWaiting("Redis")
	testkit.AwaitLog(t, s.Node, "LOADING")
	finish()
	s.wantStarted()
}

func TestWaitingNodeStopsCleanly(t *testing.T) {
	t.Parallel()
	behind := func(t *testing.T, fault rig.Fault) string {
		proxy := testkit.Proxy(t, testkit.Redis(t).Address())
		proxy.Set(fault)
		return proxy.Address()
	}
	for name, address := range map[string]func(*testing.T) string{
		"refused":  deadAddress,
		"hangs up": func(t *testing.T) string { return behind(t, rig.Fault{Refuse: true}) },
		"silent":   func(t *testing.T) string { return behind(t, rig.Fault{HoldReplies: true}) },
	} {
		for backend, flags := range map[string][2]string{
			"Redis": {"--redis", "redis://%s"}, "Redis by TLS": {"--redis", "rediss://%s"}, "Redis by Sentinel": {"--redis", "redis://%s?master_name=m"},
			"Redis Cluster": {"--redis", "redis://%[1]s?addr=%[1]s"}, "NATS": {"--nats", "nats://%s"},
		} {
			t.Run(backend+" "+name, func(t *testing.T) {
				t.Parallel()
				s := launch(t, flags[0], fmt.Sprintf(flags[1], address(t)), "--store-timeout", "100ms")
				s.wantWaiting(strings.Fields(backend)[0])
				testkit.Stop(t, s.Node)
			})
		}
	}
}

func TestWrongSettingFailsWhileTheOtherBackendIsMissing(t *testing.T) {
	t.Parallel()
	outside := newNATS(t)
	outside.options.Authorization = "another"
	outside.up()
	wantRefusedStart(t, "Authorization Violation", "--redis", "redis://"+deadAddress(t), "--nats", outside.url(secret+"@"))
	server := testkit.Redis(t, "--requirepass", "another")
	wantRefusedStart(t, "WRONGPASS", "--redis", "redis://:"+secret+"@"+server.Address(), "--nats", "nats://"+deadAddress(t))
}

func TestNodeWaitsForARedisThatFailsAfterItWasOpened(t *testing.T) {
	t.Parallel()
	var loaded atomic.Bool
	s := launch(t, "--store-timeout", "200ms", "--redis", imitate(t, testkit.Redis(t), func(command []string) []string {
		if command[0] == "EVALSHA" && !loaded.Load() { // the trials at start use EVAL
			return []string{"EVAL", "return redis.error_reply('LOADING the dataset')", "0"}
		}
		return command
	}))
	testkit.AwaitLog(t, s.Node, `msg="waiting for Redis" because="LOADING`)
	loaded.Store(true)
	s.wantStarted()
}

func TestNodeWarnsWhenItRestartsWithoutItsRedis(t *testing.T) {
	t.Parallel()
	const withoutFlag, withAnother = "had a Redis, but has no --redis", "not the Redis that this node had"
	first, second := testkit.Redis(t), testkit.Redis(t)
	node := testkit.NewNode(t, "n1")
	args := node.Args
	restart := func(warning string, flags ...string) {
		t.Helper()
		logged := len(node.Log())
		node.Args = slices.Concat(args, flags)
		testkit.Must(t, node.Up(testkit.Context(t)))
		testkit.Stop(t, node)
		log := node.Log()[logged:]
		for _, text := range []string{withoutFlag, withAnother} {
			if strings.Contains(log, text) != (text == warning) {
				t.Errorf("with %q, the warning should be %q:\n%s", flags, warning, log)
			}
		}
	}
	restart("", "--redis", first.URL())
	restart("", "--redis", first.URL())
	restart(withAnother, "--redis", second.URL())
	restart(withoutFlag)
	testkit.Must(t, os.Remove(filepath.Join(node.DataDir, "uses-redis")))
	restart("")
	restart("")
}
