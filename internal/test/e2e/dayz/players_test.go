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
	s.run(`Shardwarden.Claim(p, "Mod", new ShardwardenClaimCallback());`).hears("")
	s.run("Claim(p); Claim(p); Claim(null);").hears("lost:stale won lost:sent")
	s.run("mission.InvokeOnConnect(p.player, p); Claim(p);").hears("lost:sent") // a respawn
	s.run("mission.OnClientReconnectEvent(p, p.player); Claim(p);").hears("won")
	s.run(`Shardwarden.Claim(p, "Other", new Sender()); Quit(p); Quit(p);`).hears("lost:stale").logged()
	s.bodies("players/connect")[0].Want(t, http.StatusOK, "aliases", `["7656-claims","Zoë \"Z\""]`)

	// A name is the player's own text, and must not keep the player from connecting.
	s.run(`p = Join("claims2", "Zo\xc3"); Claim(p);`).hears("won").logged()
	if w.ask(t, "marks/should-send", `{"shard": "eu-other", "identity": "claims2", "module": "X"}`).Field("stale") != "true" {
		t.Errorf("the player is not connected: %q", s.log)
	}
}

func testTransfer(t *testing.T, w *world) {
	a, b := w.boot(t, "eu-a"), w.boot(t, "eu-b", "logout_clears", true)
	const visit = `PlayerIdentity p = Join("traveller"); Check(p, null, 2); Claim(p);`
	a.run(visit).hears("accepted won").run("Quit(p);").settle()
	b.run(visit).hears("rate_limited won").run("Shardwarden.Transfer(p); Quit(p);").settle()
	b.run(visit).hears("rate_limited won").run("Quit(p);").settle()
	a.run(visit).hears("accepted won")
	// The first server has not noticed that the player is elsewhere.
	b.run(visit).hears("rate_limited won").logged()
	a.run("Claim(p); Quit(p);").hears("lost:stale").logged()
	b.run("Check(p, null, 2);").hears("rate_limited")
}

func testMissions(t *testing.T, w *world) {
	const play = `PlayerIdentity p = Join("missions"); Check(p, null, 2);`
	first := w.boot(t, "eu-missions").settle().run(play).hears("accepted")
	first.run("Check(p, null, 1); mission.OnMissionFinish();").hears("unavailable")
	elsewhere := w.boot(t, "eu-elsewhere").run(play).hears("accepted")
	elsewhere.wait(30).run("mission.OnMissionFinish();").settle().logged()
	if beats := len(elsewhere.bodies("shards/heartbeat")); beats != 4 {
		t.Errorf("%d heartbeats in 30 seconds", beats)
	}

	crashed := w.boot(t, "eu-missions").settle().run(play).hears("accepted")
	next := w.boot(t, "eu-missions").settle().run(play).hears("accepted")
	crashed.wait(10).logged("another run of this shard has taken over")

	w.ask(t, "missions/finish", `{"shard": "eu-missions"}`)
	next.wait(30).logged("finished from elsewhere").run(`Claim(p); Claim(Join("missions2"));`).hears("lost:stale won")
}

func testTimeout(t *testing.T, shared *world) {
	w := newWorld(t, shared.program, connstate.Config{ShardTimeout: 500 * time.Millisecond, Timeout: time.Minute})
	isConnected := func(identity, shard string) bool {
		return w.ask(t, "marks/should-send", fmt.Sprintf(`{"shard": %q, "identity": %q, "module": "X"}`, shard, identity)).Field("stale") == "true"
	}
	// The first heartbeat is held back, so that the timeout cannot come before the connects.
	s := w.boot(t, "eu-frozen")
	s.run("mission.OnUpdate(0);")
	beat := s.outbox[0]
	s.outbox = nil
	s.deliverAsItIs(beat, testnode.Reply{Status: http.StatusOK, Body: `{"ok": true, "outcome": "alive"}`})
	s.run(`Join("stays"); Join("moves");`).settle()
	testnode.Post(t, beat.address, beat.route, beat.body).Want(t, http.StatusOK, "outcome", "alive")
	testkit.Eventually(t, func() error {
		if isConnected("stays", "eu-third") {
			return errors.New("not timed out yet")
		}
		return nil
	})
	w.ask(t, "players/connect", `{"shard": "eu-other", "identity": "moves", "connection": "1"}`)

	// The answer "expired" is lost for longer than the mod keeps trying.
	var outcomes []string
	s.deliver = func(post, testnode.Reply) {}
	s.wait(35)
	s.deliver = func(p post, reply testnode.Reply) {
		if outcome := reply.Field("outcome"); p.route == "/v1/players/connect?always_200=1" {
			outcomes = append(outcomes, outcome)
		}
		s.deliverAsItIs(p, reply)
	}
	if s.wait(3); fmt.Sprint(outcomes) != "[stale new]" || isConnected("moves", "eu-other") {
		t.Errorf("connected again with %v; the log is %q", outcomes, s.log)
	}
}
