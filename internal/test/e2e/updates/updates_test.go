package updates

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

// A caller sends requests to one node, with one token.
type caller struct {
	t              *testing.T
	address, token string
}

// post retries while the reply is unavailable or stale, because on a busy machine a
// follower may not catch up with the leader in time.
func (c caller) post(path, body string, args ...any) (reply testnode.Reply) {
	if len(args) > 0 {
		body = fmt.Sprintf(body, args...)
	}
	_ = rig.Until(testkit.Context(c.t), func() error { // the caller looks at the reply
		reply = testnode.Send(c.t, http.MethodPost, c.address, path, body, http.Header{"Authorization": {"Bearer " + c.token}})
		if reply.Status == http.StatusServiceUnavailable || reply.Field("stale") == "true" {
			return errors.New(reply.Body)
		}
		return nil
	})
	return reply
}

func (c caller) newShard(name, modules string) caller {
	c.t.Helper()
	token := access.NewToken()
	c.post("/v1/tokens/create", `{"name": %q, "hash": %q, "role": "shard", "shard": "*", "modules": %s}`, name, access.Hash(token), modules).Want(c.t, http.StatusOK)
	return caller{c.t, c.address, token}
}

// startCluster returns an admin at each node.
func startCluster(t *testing.T, nodes int) (admins []caller) {
	security, err := rig.NewSecurity(t.TempDir())
	testkit.Must(t, err)
	config := node.Config{SharedStore: connstate.NewMemory(connstate.Config{})}
	config.SecretFile = security.SecretFile
	config.FirstTokenHash = access.Hash(security.AdminToken)
	for i := range nodes {
		config.ID = "n" + strconv.Itoa(i+1)
		admins = append(admins, caller{t, testnode.Start(t, config).Address(), security.AdminToken})
		config.Join = []string{admins[0].address}
	}
	return admins
}

const (
	version1 = `{"modules": [{"name": "Mod", "version": 1, "range": {"min": 1, "max": 9}, "rpcs": [
		{"name": "Use", "id": 1, "direction": "client_to_server"},
		{"name": "Wave", "id": 2, "direction": "client_to_server"}]}]}`
	version2 = `{"modules": [{"name": "Mod", "version": 2, "range": {"min": 1, "max": 19}, "rpcs": [
		{"name": "Interact", "renamed_from": ["Older", "Use"], "id": 1, "direction": "client_to_server", "require_alive_sender": true},
		{"name": "Trade", "id": 10, "direction": "client_to_server"}]}]}`
	apply = "/v1/registry/apply"
)

func TestUpdatesReachEveryNodeClientAndBackup(t *testing.T) {
	t.Parallel()
	admins := startCluster(t, 2)
	leader, follower := admins[0], admins[1]
	plain, owner := follower.newShard("plain", `[]`), follower.newShard("owner", `["Mod"]`)
	shard, err := client.New(testkit.Context(t), client.Config{
		Servers: []string{follower.address}, Shard: "eu", Token: plain.token, Logger: slog.New(slog.DiscardHandler), Timeout: time.Minute, NodeTimeout: 30 * time.Second,
	})
	testkit.Must(t, err)
	t.Cleanup(shard.Close)
	wantCopy := func(want string) {
		t.Helper()
		testkit.Eventually(t, func() error {
			var got string
			for _, id := range []int32{1, 2, 10} {
				def, _ := shard.Definition(id)
				got += fmt.Sprintf("[%s %t]", def.Name, def.Retired)
			}
			if got != want {
				return fmt.Errorf("the client's copy has %s, want %s", got, want)
			}
			return nil
		})
	}

	// A token that names no module may register one and repeat that, but not update it.
	plain.post(apply, version1).Want(t, http.StatusOK, "changes.0.outcome", "created")
	plain.post(apply, version1).Want(t, http.StatusOK, "changes", "[]")
	plain.post(apply, version2).Want(t, http.StatusForbidden, "error.code", "permission_denied")
	plain.post(apply, `{"dry_run": true, `+version2[1:]).Want(t, http.StatusForbidden)
	wantCopy("[Use false][Wave false][ false]")
	owner.post(apply, version2).Want(t, http.StatusOK, "changes.0.detail", "1 -> 2")
	plain.post(apply, version2).Want(t, http.StatusOK, "changes", "[]")
	plain.post(apply, version1).Want(t, http.StatusOK, "changes.0.outcome", "superseded", "revision", "2")
	wantCopy("[Interact false][Wave true][Trade false]")
	if verdict := shard.Check(testkit.Context(t), &registry.Call{RPCID: 2, Sender: registry.Sender{Identity: "p"}}); verdict.Reason != registry.Retired {
		t.Errorf("a retired RPC got %v", verdict)
	}
	mismatches, err := shard.Handshake(testkit.Context(t), client.Presented{Name: "Mod", Version: 1})
	if want := `[{differs Mod Interact 1 [name require_alive_sender] name "Use" -> "Interact", require_alive_sender false -> true} ` +
		`{retired Mod Wave 2 [] } {missing Mod Trade 10 [] }]`; err != nil || fmt.Sprint(mismatches) != want {
		t.Errorf("the handshake gave %v and error %v", mismatches, err)
	}
	backup := leader.post("/v1/backup", "").Want(t, http.StatusOK).Body

	for _, path := range []string{"/v1/modules/roll-back", "/v1/modules/purge"} {
		owner.post(path, `{"module": "Mod"}`).Want(t, http.StatusForbidden)
	}
	follower.post("/v1/modules/roll-back", `{"module": "Mod"}`).Want(t, http.StatusOK, "version", "1", "rolled_back_from", "2")
	owner.post(apply, version2).Want(t, http.StatusOK, "changes.0.outcome", "superseded")
	wantCopy("[Use false][Wave false][Trade true]")
	history := leader.post("/v1/modules/history", `{"module": "Mod"}`).Want(t, http.StatusOK, "edits.0.action", "roll_back", "edits.2.version", "1")
	if got := follower.post("/v1/modules/history", `{"module": "Mod"}`); got.Body != history.Body {
		t.Errorf("the nodes' histories differ:\n%s%s", got.Body, history.Body)
	}

	follower.post("/v1/modules/purge", `{"module": "Mod"}`).Want(t, http.StatusOK)
	wantCopy("[ false][ false][ false]")

	// A backup brings the history back, so version 2 can be rolled back again.
	leader.post("/v1/restore", backup).Want(t, http.StatusOK, "added", "5")
	wantCopy("[Interact false][Wave true][Trade false]")
	follower.post("/v1/modules/roll-back", `{"module": "Mod"}`).Want(t, http.StatusOK, "version", "1")

	t.Run("racing allocations get ranges of their own", func(t *testing.T) {
		owner.post("/v1/ranges/allocate", `{"module": "Other", "size": 10}`).Want(t, http.StatusForbidden)
		replies := make([]testnode.Reply, 12)
		var racing sync.WaitGroup
		for i := range replies {
			racing.Go(func() {
				replies[i] = caller{t, admins[i%2].address, plain.token}.post("/v1/ranges/allocate", `{"module": "M%d", "size": 10, "from": 1000}`, i)
			})
		}
		racing.Wait()
		starts := map[string]bool{}
		for _, reply := range replies {
			starts[reply.Want(t, http.StatusOK).Field("min")] = true
		}
		for i := range replies {
			if !starts[strconv.Itoa(1000+10*i)] {
				t.Fatalf("the ranges start at %v", starts)
			}
		}
	})
}
