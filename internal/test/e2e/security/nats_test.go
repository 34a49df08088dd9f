package security

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/transport/natsapi"
)

func TestEachRoleSubscribesAndPublishesOnlyWhereItShould(t *testing.T) {
	t.Parallel()
	m := startMember(t)
	neighbour := "_INBOX." + access.ID(m.shardToken("neighbour", "us-1"))
	for role, token := range map[string]string{"admin": m.AdminToken, "shard": m.shardToken("eu", "eu-1"), "read": m.token("read", `"role": "read"`)} {
		conn := m.nats(token)
		subscribe := map[string]bool{
			"shardwarden.events.*": true, "shardwarden.events.>": true, "_INBOX." + access.ID(token) + ".>": true,
			">": false, "shardwarden.>": false, "shardwarden.*.*": false, "*.requests.*": false, "$SYS.>": false,
			"_INBOX.>": false, "_INBOX.*.*.*": false, neighbour + ".>": false,
		}
		publish := map[string]bool{"shardwarden.events.disconnect": false, "shardwarden.events.move": false, "shardwarden.events.mission_finish": false,
			"shardwarden.requests.other": false, neighbour + ".reply": false, "$SYS.REQ.SERVER.PING": false}
		for _, kind := range natsapi.Kinds() {
			subject := "shardwarden.requests." + string(kind)
			subscribe[subject] = false
			publish[subject] = role != "read"
		}
		for subject, may := range subscribe {
			for _, queue := range []string{"", "shardwarden"} {
				if may == denied(conn, func() error { _, err := conn.QueueSubscribeSync(subject, queue); return err }) {
					t.Errorf("%s subscribing to %s in queue %q: want %v", role, subject, queue, may)
				}
			}
		}
		for subject, may := range publish {
			if may == denied(conn, func() error { return conn.Publish(subject, []byte("{}")) }) {
				t.Errorf("%s publishing %s: want %v", role, subject, may)
			}
		}
	}
}

func TestAShardCannotHaveTheClusterForgeAnEvent(t *testing.T) {
	t.Parallel()
	m := startMember(t)
	token := m.shardToken("eu", "eu-1")
	conn := m.nats(token)
	events, err := conn.SubscribeSync("shardwarden.events.>")
	must(t, err)
	const request, event = "shardwarden.requests.disconnect", "shardwarden.events.mission_finish"
	body := func(identity string) []byte {
		return fmt.Appendf(nil, `{"shard": "eu-1", "identity": %q, "token": %q}`, identity, token)
	}
	// Try the reply subject, and the subject to which NATS sends the trace of a message.
	must(t, conn.PublishRequest(request, event, body("nobody")))
	must(t, conn.PublishMsg(&nats.Msg{Subject: request, Data: body("nobody"), Header: nats.Header{"Nats-Trace-Dest": {event}}}))
	_, err = conn.Request(request, body("nobody"), natsTimeout)
	must(t, err)

	m.post(token, "/v1/players/connect", `{"shard": "eu-1", "identity": "p1"}`).Want(t, http.StatusOK)
	must(t, conn.Publish(request, body("p1")))
	first, err := events.NextMsgWithContext(testkit.Context(t))
	must(t, err)
	if !strings.Contains(string(first.Data), `"identity":"p1"`) || strings.Contains(string(first.Data), token) {
		t.Errorf("the first event is %s on %s", first.Data, first.Subject)
	}
}

func TestNATSTakesATokenAsAPasswordToo(t *testing.T) {
	t.Parallel()
	m := startMember(t)
	_, err := dialNATS(t, m.NATSAddress(), "", nats.UserInfo("any", m.AdminToken))
	must(t, err)
}

func TestBadRequestsAreNotPaused(t *testing.T) {
	t.Parallel()
	m := startMember(t)
	conn := m.nats(m.AdminToken)
	// An endpoint that paused would have time to catch up, and would answer every
	// request with unauthenticated.
	testkit.Eventually(t, func() error {
		for range 50 {
			must(t, conn.Publish("shardwarden.requests.disconnect", fmt.Appendf(nil, `{"token": %q}`, access.NewToken())))
		}
		reply, err := conn.Request("shardwarden.requests.disconnect", fmt.Appendf(nil, `{"token": %q}`, access.NewToken()), natsTimeout)
		must(t, err)
		if !strings.Contains(string(reply.Data), "unavailable") {
			return fmt.Errorf("got %s", reply.Data)
		}
		return nil
	})
	reply, err := conn.Request("shardwarden.requests.disconnect", fmt.Appendf(nil, `{"shard": "s", "identity": "p", "token": %q}`, m.AdminToken), natsTimeout)
	must(t, err)
	wantText(t, string(reply.Data), `"ok":true`)
}
