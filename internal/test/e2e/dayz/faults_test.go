package dayz

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func testFailover(t *testing.T, shared *world) {
	w := newWorld(t, shared.program, connstate.Config{Timeout: time.Minute})
	first := testnode.Start(t, node.Config{ID: "n2", Join: []string{w.address}, SecretFile: w.config.SecretFile, SharedStore: w.config.SharedStore})
	proxy := testkit.Proxy(t, first.Address())
	s := w.boot(t, "eu-failover", "nodes", urls(proxy.Address(), w.address))
	s.run(`PlayerIdentity p = Join("failover"); Check(p, null, 2);`).wantResults("accepted").wantLog()

	// A node carries out the check and the claim, but the connections break before it replies.
	proxy.DropReplies(2)
	s.run("Check(p, Crate(1), 2); Check(p, null, 2); Claim(p);").wantResults("accepted rate_limited won").wantLog(proxy.Address() + ": RestApi error")
	if last := s.sent[len(s.sent)-1]; last.address != w.address {
		t.Errorf("two failures led back to %s", last.address)
	}

	// The node dies, and the other node knows what it had accepted.
	s = w.boot(t, "eu-failover2", "nodes", urls(proxy.Address(), w.address))
	s.run(`PlayerIdentity p = Join("failover2"); Check(p, null, 2); Claim(p);`).wantResults("accepted won").wantLog()
	first.Kill()
	s.run("Check(p, null, 2); Check(p, Crate(1), 2); Claim(p);").wantResults("rate_limited accepted lost:sent").wantLog("RestApi error")
}

// Each request is carried out, but its first reply is lost or unusable.
func testLostReplies(t *testing.T, w *world) {
	replying := func(body string) func(*server, post) {
		return func(s *server, p post) { s.deliverUnchanged(p, testnode.Reply{Status: http.StatusOK, Body: body}) }
	}
	for problem, breakReply := range map[string]func(*server, post){
		"no answer in time": func(*server, post) {},
		"RestApi timeout":   func(s *server, p post) { s.user.call(p.callback, "OnTimeout", nil) },
		"not a node's":      replying("<html>"),
		"store is down":     replying(`{"ok": false, "error": {"code": "unavailable", "message": "store is down"}}`),
	} {
		s := w.boot(t, "eu-"+problem)
		seen := map[string]string{}
		s.deliver = func(p post, reply testnode.Reply) {
			first, again := seen[p.body]
			seen[p.body] = reply.Field("outcome")
			if !again {
				breakReply(s, p)
				return
			}
			if seen[p.body] != first {
				t.Errorf("%s was %s, and on the retry %s", p.route, first, reply.Body)
			}
			s.deliverUnchanged(p, reply)
		}
		s.run(`PlayerIdentity p = Join("` + problem + `"); Check(p, null, 2); Check(p, null, 2); Claim(p);`)
		s.wait(12).wantResults("accepted rate_limited won").run("Quit(p);").wait(9)
		if !strings.Contains(s.log[0], problem) {
			t.Errorf("the log is %q, want %q", s.log, problem)
		}
	}
}

func testOutage(t *testing.T, w *world) {
	proxy := testkit.Proxy(t, w.address)
	s := w.boot(t, "eu-outage", "nodes", urls(proxy.Address())).run(`PlayerIdentity p = Join("outage");`).runUntilIdle()

	// A claim that was won, but whose reply never arrived, is released.
	s.deliver = func(p post, reply testnode.Reply) {
		if !strings.Contains(p.route, "claim") {
			s.deliverUnchanged(p, reply)
		}
	}
	s.run("Claim(p);").wait(28).wantResults("lost:unavailable")
	s.deliver = s.deliverUnchanged
	s.run("Claim(p);").wantResults("won")

	// While nothing gets through, callers get "unavailable", and retries are spaced out.
	proxy.Set(rig.Fault{Refuse: true})
	s.sent = nil
	s.run(`PlayerIdentity q = Join("outage2"); Join("outage3"); Check(q, null, 1);`).runUntilIdle().wait(4).wantResults("").wait(1).wantResults("unavailable").wait(25)
	if len(s.sent) > 40 {
		t.Errorf("%d requests in 30 frames", len(s.sent))
	}

	// Players who joined meanwhile are connected afterwards: before a claim, or after the next heartbeat.
	proxy.Set(rig.Fault{})
	s.run("Claim(q);").wait(11).wantResults("won")
	w.wantConnected(t, "outage2")
	w.wantConnected(t, "outage3")
}

// A refusal is not tried again.
func testRefused(t *testing.T, w *world) {
	s := w.boot(t, "us-1").run(`Check(Join("refused"), null, 1);`).wantResults("unavailable")
	s.wantLog("v1/check: permission_denied", "heartbeat: permission_denied", "connect: permission_denied")
	if len(s.bodies("check")) != 1 {
		t.Errorf("sent %v", s.sent)
	}
	w.boot(t, "eu-refused", "token", access.NewToken()).runUntilIdle().wantLog("unauthenticated")

	s = w.boot(t, "eu-refused").runUntilIdle()
	s.deliver = func(p post, _ testnode.Reply) {
		s.deliverUnchanged(p, testnode.Reply{Status: http.StatusOK, Body: `{"ok": true}`})
	}
	s.run(`Check(null, null, 1);`).wantResults("unavailable")
}
