package client_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

// expectInvite sends a message from another shard, and waits for it.
func expectInvite(t *testing.T, address string, inbox *messengerShard, identity string) {
	t.Helper()
	body := fmt.Sprintf(`{"shard": "us", "messages": [{"rpc_id": %d, "type": "line", "identities": [%q], "json": {"Text": "hi"}}]}`, invite.ID, identity)
	testnode.Post(t, address, "/v1/messages/send", body).Want(t, http.StatusOK, "results.0.targets.0.outcome", "queued")
	if got := next(t, inbox.heard); !strings.HasSuffix(got, identity) {
		t.Errorf("heard %q", got)
	}
}

func TestFinishMissionEndsJoinedStaysAndKeepsTheReader(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu := newGame(t, address, "eu")
	inbox := withMessenger(t, eu.Client).listen(invite)
	player, traveller := eu.join("p1"), eu.join("traveller")
	try(t, player, loot, "")
	try(t, traveller, loot, "")
	connect(t, eu.Client, "p2", client.Arrived)
	held, release := eu.hold(beforeNode, hasDisconnect)
	traveller.Transfer()
	next(t, held)

	counts := make(chan int, 1)
	go func() {
		cleared, _ := eu.FinishMission(t.Context())
		counts <- cleared
	}()
	testkit.Eventually(t, func() error { return reasonIs(verdictOf(player.TryCheck(callOf(ping, "p1"))), registry.NotHolder) })
	meanwhile := eu.Join("p1", client.ConnectOptions{})
	release()
	if cleared := next(t, counts); cleared != 2 {
		t.Errorf("%d were cleared", cleared)
	}
	arrived(t, meanwhile)
	try(t, meanwhile, loot, "")
	try(t, eu.join("traveller"), loot, registry.RateLimited)
	expectInvite(t, address, inbox, "p1")
	select {
	case <-eu.Superseded():
		t.Error("the client took its own new mission for another run")
	default:
	}
}

func TestAFinishFromElsewhereGivesJoinedPlayersAFreshStart(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu := newGame(t, address, "eu")
	inbox := withMessenger(t, eu.Client).listen(invite)
	player := eu.join("p1")
	before := player.Stay()
	try(t, player, loot, "")
	testnode.Post(t, address, "/v1/missions/finish", `{"shard": "eu"}`).Want(t, http.StatusOK)
	awaitAccepted(t, eu.Client, callOf(loot, "p1"))
	if player.Stay() == before {
		t.Error("the connection is the same")
	}
	awaitDegraded(t, player, false)
	awaitStored(t, address, "p1", "connection", player.Stay().Connection)
	expectInvite(t, address, inbox, "p1")
}

func TestAnOverlappingRestartShutsTheOldRunOut(t *testing.T) {
	t.Parallel()
	for _, toldBy := range []string{"sync", "heartbeat"} {
		t.Run(toldBy, func(t *testing.T) {
			t.Parallel()
			address := startTestNode(t)
			old := newGameWith(t, client.Config{Servers: []string{address}, HeartbeatInterval: 20 * time.Millisecond})
			oldInbox := withMessenger(t, old.Client).listen(invite)
			var player *client.Player
			if toldBy == "sync" {
				player = old.join("p0")
			}
			successor := newGame(t, address, "eu")
			inbox := withMessenger(t, successor.Client).listen(invite)
			successor.join("p1")
			expectInvite(t, address, inbox, "p1")

			if err := next(t, oldInbox.errors); !errors.Is(err, client.ErrSuperseded) {
				t.Errorf("the hook heard %v", err)
			}
			<-old.Superseded()
			old.awaitNotice(client.NoticeSuperseded)
			if player != nil {
				awaitDegraded(t, player, true)
			}
			testkit.Must(t, oldInbox.Messenger.Close(testkit.Context(t)))
			expectInvite(t, address, inbox, "p1")
		})
	}
}

func TestMessagesAndMarksFollowAJoinedPlayer(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu, us := newGame(t, address, "eu"), newGame(t, address, "us")
	euInbox, usInbox := withMessenger(t, eu.Client).listen(invite), withMessenger(t, us.Client).listen(invite)
	for i, shard := range []*game{eu, us} {
		sent, err := shard.SendOnce(testkit.Context(t), shard.join("p1").Stay(), "Mod", func() error { return nil })
		if err != nil || sent != (i == 0) {
			t.Errorf("on shard %d: sent %v, %v", i, sent, err)
		}
		expectInvite(t, address, []*messengerShard{euInbox, usInbox}[i], "p1")
	}
	if got := next(t, euInbox.heard); got != "p1 moved to us" {
		t.Errorf("heard %q", got)
	}
}
