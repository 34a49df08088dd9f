package dayz

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

// bootAndLoseData returns a server whose player has been there for five seconds, and
// the node with an empty store that it talks to from now on.
func bootAndLoseData(t *testing.T, w *world, name string) (*server, *world) {
	empty := newWorld(t, w.program, connstate.Config{Timeout: time.Minute})
	empty.post(t, "tokens/create", fmt.Sprintf(`{"name": "same", "role": "shard", "shard": "eu-*", "hash": %q}`, access.Hash(w.shardToken)))
	proxy := testkit.Proxy(t, w.address)
	s := w.boot(t, "eu-"+name, "nodes", urls(proxy.Address()))
	s.run(fmt.Sprintf("PlayerIdentity p = Join(%q);", name)).runUntilIdle().wait(5)
	proxy.Retarget(empty.address)
	return s, empty
}

func testLostData(t *testing.T, w *world) {
	s, empty := bootAndLoseData(t, w, "lost")
	s.wait(5)
	empty.wantConnected(t, "lost")
	s.wait(20)
	connects := s.bodies("players/connect")
	if len(connects) != 2 {
		t.Fatalf("%d connects; the log is %q", len(connects), s.log)
	}
	connects[1].Want(t, http.StatusOK, "resume", "1", "age_ms", "10000")
}

// In an upgrade, the next request may reach a node that does not know the new fields.
func testOlderNode(t *testing.T, w *world) {
	s, empty := bootAndLoseData(t, w, "older")
	refused := "age_ms"
	s.deliver = func(p post, reply testnode.Reply) {
		if strings.Contains(p.body, refused) {
			reply.Body = fmt.Sprintf(`{"ok": false, "error": {"code": "invalid_argument", "message": "%s is not a known field"}}`, refused)
		}
		s.deliverUnchanged(p, reply)
	}
	s.wait(5)
	empty.wantConnected(t, "older")
	connects := s.bodies("players/connect")
	connects[len(connects)-1].Want(t, http.StatusOK, "resume", "1", "aliases", `["7656-older","Survivor"]`)

	refused = "checkpoint"
	s.log = nil
	s.wait(10).wantLog()
	beats := s.bodies("shards/heartbeat")
	if last := beats[len(beats)-1].Body; strings.Contains(last, refused) {
		t.Errorf("the last heartbeat is %s", last)
	}
}
