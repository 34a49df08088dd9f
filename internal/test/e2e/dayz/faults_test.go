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
	s.run(`PlayerIdentity p = Join("failover"); Check(p, null, 2);`).hears("accepted").logged()

	// One node carries out the check and the claim, and the connections break before it can say so.
	proxy.DropReplies(2)
	s.run("Check(p, Crate(1), 2); Check(p, null, 2); Claim(p);").hears("accepted rate_limited won").logged(proxy.Address() + ": RestApi error")
	if last := s.sent[len(s.sent)-1]; last.address != w.address {
		t.Errorf("two failures led back to %s", last.address)
	}

	// The node dies, and the other knows what it accepted.
	s = w.boot(t, "eu-failover2", "nodes", urls(proxy.Address(), w.address))
	s.run(`PlayerIdentity p = Join("failover2"); Check(p, null, 2); Claim(p);`).hears("accepted won").logged()
	first.Kill()
	s.run("Check(p, null, 2); Check(p, Crate(1), 2); Claim(p);").hears("rate_limited accepted lost:sent").logged("RestApi error")
}

// Each request is carried out, and its first answer is no use.
func testLostReplies(t *testing.T, w *world) {
	replying := func(body string) func(*server, post) {
		return func(s *server, p post) { s.deliverAsItIs(p, testnode.Reply{Status: http.StatusOK, Body: body}) }
	}
	for problem, spoil := range map[string]func(*server, post){
		"no answer in time": func(*server, post) {},
		"RestApi timeout":   func(s *server, p post) { s.user.call(p.callback, "OnTimeout", nil) },
		"not a node's":      replying("<html>"),
		"store is down":     replying(`{"ok": false, "error": {"code": "unavailable", "message": "store is down"}}`),
	} {
		s, seen := w.boot(t, "eu-"+problem), map[string]string{}
		s.deliver = func(p post, reply testnode.Reply) {
			first, again := seen[p.body]
			if seen[p.body] = reply.Field("outcome"); !again {
				spoil(s, p)
				return
			}
			if seen[p.body] != first {
				t.Errorf("%s was %s, and on the retry %s", p.route, first, reply.Body)
			}
			s.deliverAsItIs(p, reply)
		}
		s.run(`PlayerIdentity p = Join("` + problem + `"); Check(p, null, 2); Check(p, null, 2); Claim(p);`)
		s.wait(12).hears("accepted rate_limited won").run("Quit(p);").wait(9)
		if !strings.Contains(s.log[0], problem) {
			t.Errorf("the log is %q, want %q", s.log, problem)
		}
	}
}

func testOutage(t *testing.T, w *world) {
	proxy := testkit.Proxy(t, w.address)
	s := w.boot(t, "eu-outage", "nodes", urls(proxy.Address())).run(`PlayerIdentity p = Join("outage");`).settle()

	// A claim that was won, but never heard of, is released.
	s.deliver = func(p post, reply testnode.Reply) {
		if !strings.Contains(p.route, "claim") {
			s.deliverAsItIs(p, reply)
		}
	}
	s.run("Claim(p);").wait(28).hears("lost:unavailable")
	s.deliver = s.deliverAsItIs
	s.run("Claim(p);").hears("won")

	// While nothing gets through, callers hear so, and the node is not hammered.
	proxy.Set(rig.Fault{Refuse: true})
	s.sent = nil
	s.run(`PlayerIdentity q = Join("outage2"); Join("outage3"); Check(q, null, 1);`).settle().wait(4).hears("").wait(1).hears("unavailable").wait(25)
	if len(s.sent) > 40 {
		t.Errorf("%d requests in 30 frames", len(s.sent))
	}

	// Who came meanwhile is connected afterwards: for a claim, or with the next heartbeat.
	proxy.Set(rig.Fault{})
	s.run("Claim(q);").wait(11).hears("won")
	for _, identity := range []string{"outage2", "outage3"} {
		w.ask(t, "marks/should-send", `{"shard": "eu-other", "module": "X", "identity": "`+identity+`"}`).Want(t, http.StatusOK, "stale", "true")
	}
}

// A refusal is not tried again.
func testRefused(t *testing.T, w *world) {
	s := w.boot(t, "us-1").run(`Check(Join("refused"), null, 1);`).hears("unavailable")
	if s.logged("v1/check: permission_denied", "heartbeat: permission_denied", "connect: permission_denied"); len(s.bodies("check")) != 1 {
		t.Errorf("sent %v", s.sent)
	}
	w.boot(t, "eu-refused", "token", access.NewToken()).settle().logged("unauthenticated")

	s = w.boot(t, "eu-refused").settle()
	s.deliver = func(p post, _ testnode.Reply) {
		s.deliverAsItIs(p, testnode.Reply{Status: http.StatusOK, Body: `{"ok": true}`})
	}
	s.run(`Check(null, null, 1);`).hears("unavailable")
}
