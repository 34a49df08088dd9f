package security

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func TestARestartWithoutAQuorumRevivesNoTokenAndLosesNoClient(t *testing.T) {
	t.Parallel()
	redis, security := testkit.Redis(t).URL(), newSecurity(t)
	first := secureProcess(t, "n1", security, "--redis", redis, "--snapshot-after", "4")
	second := secureProcess(t, "n2", security, "--redis", redis, "--join", first.Address())
	testkit.AwaitVoters(t, []*rig.Node{first, second}, 2)
	ctx := testkit.Context(t) // only now: the first node may have waited for the binary to be built
	leaked, err := first.ShardToken(ctx, "eu-1")
	must(t, err)
	testkit.Eventually(t, func() error { // until a snapshot has the token as live
		taken, _ := filepath.Glob(filepath.Join(first.DataDir, "snapshots", "*[0-9]", "state.bin"))
		for _, path := range taken {
			if hasToken(path, leaked) {
				return nil
			}
		}
		_, err := first.ShardToken(ctx, "filler")
		return errors.Join(err, errors.New("there is no such snapshot"))
	})
	send(t, http.MethodPost, first.Address(), "/v1/tokens/revoke", `{"id": "`+access.ID(leaked)+`"}`, security.AdminToken).Want(t, http.StatusOK)

	// A client with default settings, except that it reconnects more often.
	var attempts atomic.Int64
	conn, err := nats.Connect(first.NATSURL(), nats.IgnoreDiscoveredServers(), nats.Timeout(natsTimeout), nats.ReconnectWait(10*time.Millisecond), nats.MaxReconnects(-1),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
		nats.TokenHandler(func() string { attempts.Add(1); return security.AdminToken }))
	must(t, err)
	defer conn.Close()
	second.Kill()
	first.Kill()
	attempts.Store(0)
	must(t, first.Start())
	testkit.Eventually(t, func() error {
		if attempts.Load() < 5 && !conn.IsClosed() {
			return errors.New("the client has not tried often enough")
		}
		return nil
	})
	keyring, err := secret.Load(security.SecretFile)
	must(t, err)
	testkit.Eventually(t, func() error {
		_, err := httpclient.Credentials{TLS: keyring.Config()}.Status(ctx, first.Address(), true)
		return err
	})
	testnode.Send(t, http.MethodGet, first.Address(), "/v1/cluster/status", "", bearer(leaked)).Want(t, http.StatusServiceUnavailable, "error.code", api.CodeUnavailable)

	must(t, second.Up(ctx))
	send(t, http.MethodGet, first.Address(), "/v1/cluster/status", "", leaked).Want(t, http.StatusUnauthorized)
	testkit.Eventually(t, func() error {
		if conn.IsClosed() {
			t.Fatalf("the client gave up: %v", conn.LastError())
		}
		return conn.FlushTimeout(time.Second)
	})
}

func hasToken(snapshot, token string) bool {
	file, err := os.Open(snapshot)
	if err != nil {
		return false
	}
	defer file.Close()
	machine := fsm.New(nil)
	return machine.Restore(file) == nil && machine.State().Tokens.Get(access.ID(token)) != nil
}
