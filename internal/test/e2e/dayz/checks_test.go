package dayz

import (
	"net/http"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func times(n int, word string) string { return strings.TrimSpace(strings.Repeat(word+" ", n)) }

func testSettings(t *testing.T, w *world) {
	const use = `PlayerIdentity p = Join("off"); Check(p, null, 1); Claim(p); Shardwarden.Transfer(p);
		Shardwarden.ReportPayloadFailure(1, p); Quit(p); mission.OnMissionFinish();`
	for want, s := range map[string]*server{
		"is missing, or is not valid JSON": boot(t, w.program, `{"token": "`+w.shardToken),
		"needs a shard":                    w.boot(t, ""),
		"needs nodes":                      w.boot(t, "eu-off", "nodes", nil),
		"would send the token unencrypted": w.boot(t, "eu-off", "nodes", urls(w.address, "127.0.0.2:1")),
		"does not start with http://":      w.boot(t, "eu-off", "nodes", []string{w.address}),
	} {
		if strings.Contains(strings.Join(s.log, ""), w.shardToken) {
			t.Errorf("the token is in %q", s.log)
		}
		s.run(use).wantResults("unavailable lost:unavailable").wantLog(want)
		if len(s.sent) > 0 {
			t.Errorf("%s, yet it sent %v", want, s.sent)
		}
	}
	// A client does not even read the settings: it would log that these are not JSON.
	boot(t, w.program, "", "Game.isClient = true;").run(use).wantResults("unavailable lost:unavailable").wantLog()

	w.boot(t, "eu-cleartext", "nodes", urls(w.address, "127.0.0.2:1"), "allow_cleartext", true).run(`Check(Join("clear"), null, 1);`).wantResults("accepted")
	w.boot(t, "eu-least", "nodes", []string{"http://" + w.address + "/"}, "script_kinds", nil, "logout_clears", nil).
		run(`Check(Join("least"), Crate(1), 3);`).wantResults("accepted").wantLog()
}

func testFacts(t *testing.T, w *world) {
	s := w.boot(t, "eu-facts").run(`PlayerIdentity p = Join("facts"); PlayerIdentity q = Join("facts2"); ItemBase carried = Crate(2);`)
	for _, c := range [][2]string{
		{"Check(p, Crate(1), 3);", "accepted"},
		{"Check(p, Crate(1, 14), 3);", "too_far"},
		{"Check(p, null, 3); Check(p, new Object(), 3);", "wrong_target_type wrong_target_type"},
		{"Check(null, null, 1); Check(p, null, 9);", "sender_missing unregistered"},
		{"Check(p, carried, 4); carried.carrier = p.player; Check(p, carried, 4); Check(q, carried, 4);", "not_owner accepted not_owner"},
		{"Check(p, p.player, 5); Check(p, q.player, 5); Check(p, carried, 5);", "accepted not_owner wrong_target_type"},
		{"Check(p, null, 6); Check(p, null, 6);", "accepted shadow:rate_limited"},
		{`Check(p, null, 2, "A \"b\""); Check(p, null, 2, "C"); Check(p, null, 2, "C");`, "accepted accepted rate_limited"},
		{`Check(p, null, 1, "\xff"); Check(p, null, 1, "` + strings.Repeat("m", 257) + `"); Check(p, null, 1);`, "invalid_call invalid_call accepted"},
		{"p.player.dead = true; Check(p, Crate(1), 3); p.player = null; Check(p, Crate(1), 3);", "not_alive not_authenticated"},
		{`Game.ancestors = 99; carried.type = "Deep"; Check(q, carried, 3);`, "accepted"},
	} {
		s.run(c[0]).wantResults(c[1])
	}
	s.wantLog().bodies("check")[0].Want(t, http.StatusOK,
		"calls.0.sender", `{"identity":"facts","player":{"identity":"facts","alive":1,"position":[10.0,0.0,10.0]}}`,
		"calls.0.target.kinds", `["Crate","Base0","Base1","ItemBase","ItemBase"]`)
}

// Each kind of target has a stable id, which differs from that of another target of its kind.
func testTargets(t *testing.T, w *world) {
	s := w.boot(t, "eu-targets").run(`PlayerIdentity p = Join("targets"); Object a; Object b;`)
	for _, pair := range []string{
		`a = p.player; b = Join("targets2").player;`,
		`a = Crate(1); b = Crate(2);`,
		`a = Crate(0); b = Crate(0); a.networkId = 1; b.networkId = 2;`,
		`a = new Object(); b = new Object(); b.position = Vector(1, 2, 3);`,
	} {
		s.run(pair + "Check(p, a, 2); Check(p, b, 2); Check(p, a, 2);").wantResults("accepted accepted rate_limited")
	}
}

func testBatches(t *testing.T, w *world) {
	s := w.boot(t, "eu-batches").run(`PlayerIdentity p = Join("batches");`).runUntilIdle()
	s.run("Check(p, null, 2); Check(p, null, 9); Check(p, null, 2);")
	if len(s.results)+len(s.outbox) > 0 {
		t.Fatalf("before the frame's end: %v %v", s.results, s.outbox)
	}
	var late func()
	s.deliver = func(p post, reply testnode.Reply) { late = func() { s.deliverUnchanged(p, reply) } }
	s.wantResults("").run("Check(p, null, 1);").wantResults("").run("Check(p, null, 9);").wantResults("")
	s.deliver = s.deliverUnchanged
	late()
	late() // the engine may call twice
	s.wantResults("accepted unregistered rate_limited accepted unregistered").wantLog()
	if len(s.bodies("check")) != 2 {
		t.Errorf("want two requests: %v", s.bodies("check"))
	}
}

func testFloods(t *testing.T, w *world) {
	s := w.boot(t, "eu-floods").run(`PlayerIdentity p = Join("floods"); PlayerIdentity q = Join("floods2");
		for (int i = 0; i < 40; i++) { Check(p, null, 1); Shardwarden.ReportPayloadFailure(1, p); }
		Check(q, null, 9);`)
	s.wantResults(times(8, "limit_exceeded") + " " + times(32, "accepted") + " unregistered").wantLog("too many calls")
	if reports := s.bodies("payload-failures/report"); len(reports) != 16 || reports[0].Field("identity") != "floods" {
		t.Errorf("reported %v", reports)
	}
	s.run(`for (int j = 0; j < 513; j++) { q.id = "floods" + j; Check(q, null, 1); }`).wantResults("limit_exceeded " + times(512, "accepted")).wantLog()

	s.run(`for (int k = 0; k < 1025; k++) Claim(p);`).wantLog("marks/claim: too many requests", "marks/release: too many requests")
	s.run("mission.OnMissionFinish();")
	if len(s.results) != 1025 {
		t.Errorf("%d claims were answered", len(s.results))
	}
}
