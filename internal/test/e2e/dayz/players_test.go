package dayz

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func testClaims(t *testing.T, w *world) {
	s := w.boot(t, "eu-claims").run(`PlayerIdentity p = Join("claims", "Zoë \"Z\"");`)
	// The base class sends nothing, so its claim is released.
	s.run(`Shardwarden.Claim(p, "Mod", new ShardwardenClaimCallback());`).wantResults("")
	s.run("Claim(p); Claim(p); Claim(null);").wantResults("lost:stale won lost:sent")
	s.run("mission.InvokeOnConnect(p.player, p); Claim(p);").wantResults("lost:sent") // a respawn
	s.run("mission.OnClientReconnectEvent(p, p.player); Claim(p);").wantResults("won")
	s.run(`Shardwarden.Claim(p, "Other", new Sender()); Quit(p); Quit(p);`).wantResults("lost:stale").wantLog()
	s.bodies("players/connect")[0].Want(t, http.StatusOK, "aliases", `["7656-claims","Zoë \"Z\""]`)

	// A name is the player's own text, and must not keep the player from connecting.
	s.run(`p = Join("claims2", "Zo\xc3"); Claim(p);`).wantResults("won").wantLog()
	w.wantConnected(t, "claims2")
}

func testTransfer(t *testing.T, w *world) {
	a := w.boot(t, "eu-a")
	b := w.boot(t, "eu-b", "logout_clears", true)
	const visit = `PlayerIdentity p = Join("traveller"); Check(p, null, 2); Claim(p);`
	a.run(visit).wantResults("accepted won").run("Quit(p);").runUntilIdle()
	b.run(visit).wantResults("rate_limited won").run("Shardwarden.Transfer(p); Quit(p);").runUntilIdle()
	b.run(visit).wantResults("rate_limited won").run("Quit(p);").runUntilIdle()
	a.run(visit).wantResults("accepted won")
	// The first server has not noticed that the player is elsewhere.
	b.run(visit).wantResults("rate_limited won").wantLog()
	a.run("Claim(p); Quit(p);").wantResults("lost:stale").wantLog()
	b.run("Check(p, null, 2);").wantResults("rate_limited")
}

func testMissions(t *testing.T, w *world) {
	const play = `PlayerIdentity p = Join("missions"); Check(p, null, 2);`
	first := w.boot(t, "eu-missions").runUntilIdle().run(play).wantResults("accepted")
	first.run("Check(p, null, 1); mission.OnMissionFinish();").wantResults("unavailable")
	elsewhere := w.boot(t, "eu-elsewhere").run(play).wantResults("accepted")
	elsewhere.wait(30).run("mission.OnMissionFinish();").runUntilIdle().wantLog()
	if beats := len(elsewhere.bodies("shards/heartbeat")); beats != 4 {
		t.Errorf("%d heartbeats in 30 seconds", beats)
	}

	crashed := w.boot(t, "eu-missions").runUntilIdle().run(play).wantResults("accepted")
	next := w.boot(t, "eu-missions").runUntilIdle().run(play).wantResults("accepted")
	crashed.wait(10).wantLog("another run of this shard has taken over")

	w.post(t, "missions/finish", `{"shard": "eu-missions"}`)
	next.wait(30).wantLog("finished from elsewhere").run(`Claim(p); Claim(Join("missions2"));`).wantResults("lost:stale won")
}

func testTimeout(t *testing.T, shared *world) {
	w := newWorld(t, shared.program, connstate.Config{ShardTimeout: 500 * time.Millisecond, Timeout: time.Minute})
	// The first heartbeat is held back, so that the timeout cannot come before the connects.
	s := w.boot(t, "eu-frozen")
	s.run("mission.OnUpdate(0);")
	beat := s.outbox[0]
	s.outbox = nil
	s.deliverUnchanged(beat, testnode.Reply{Status: http.StatusOK, Body: `{"ok": true, "outcome": "alive"}`})
	s.run(`Join("stays"); Join("moves");`).runUntilIdle()
	testnode.Post(t, beat.address, beat.route, beat.body).Want(t, http.StatusOK, "outcome", "alive")
	testkit.Eventually(t, func() error {
		if w.heldByAnother(t, "stays", "eu-third") {
			return errors.New("not timed out yet")
		}
		return nil
	})
	w.post(t, "players/connect", `{"shard": "eu-other", "identity": "moves", "connection": "1"}`)

	// The answer "expired" is lost for longer than the mod keeps trying.
	var outcomes []string
	s.deliver = func(post, testnode.Reply) {}
	s.wait(35)
	s.deliver = func(p post, reply testnode.Reply) {
		if outcome := reply.Field("outcome"); p.route == "/v1/players/connect?always_200=1" {
			outcomes = append(outcomes, outcome)
		}
		s.deliverUnchanged(p, reply)
	}
	s.wait(3)
	if fmt.Sprint(outcomes) != "[stale new]" || w.heldByAnother(t, "moves", "eu-other") {
		t.Errorf("connected again with %v; the log is %q", outcomes, s.log)
	}
}
