package security

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func TestATokenIsShownOnce(t *testing.T) {
	t.Parallel()
	m := startMember(t)
	const create = `{"name": "eu", "role": "Shard", "shard": "eu-*", "modules": ["Mod"], "expires_in_seconds": 3600}`
	token := m.post(m.AdminToken, "/v1/tokens/create", create).Want(t, http.StatusOK, "info.role", "shard").Field("token")
	m.post(token, "/v1/tokens/whoami", "").Want(t, http.StatusOK, "info.id", access.ID(token), "info.modules", `["Mod"]`, "info.state", "live")
	m.post(m.AdminToken, "/v1/tokens/create", create).Want(t, http.StatusConflict, "error.code", "name_taken")
	for _, path := range []string{"/v1/tokens/list", "/v1/audit"} {
		if body := m.post(m.AdminToken, path, "").Want(t, http.StatusOK).Body; strings.Contains(body, token[4:]) || strings.Contains(body, access.Hash(token)) {
			t.Errorf("%s shows it: %s", path, body)
		}
	}
	for body, want := range map[string]string{
		`{"role": "read"}`:                                                         "name is required",
		`{"name": "a b", "role": "read"}`:                                          "name must be",
		`{"name": "` + token + `", "role": "read"}`:                                "must not start with swt_",
		`{"name": "x", "role": "root"}`:                                            "role must be",
		`{"name": "x", "role": "shard"}`:                                           "needs shard",
		`{"name": "x", "role": "shard", "shard": "*-1"}`:                           "only at its end",
		`{"name": "x", "role": "admin", "modules": ["M"]}`:                         "only a shard token",
		`{"name": "x", "role": "read", "hash": "ABC"}`:                             "hash must be",
		`{"name": "x", "role": "read", "expires_in_seconds": -1}`:                  "must be positive",
		`{"name": "x", "role": "read", "expires_in_seconds": 1000000000000000000}`: "a hundred years",
	} {
		if got := m.post(m.AdminToken, "/v1/tokens/create", body).Want(t, http.StatusBadRequest).Field("error.message"); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
	m.post(m.AdminToken, "/v1/tokens/revoke", `{"id": "nobody"}`).Want(t, http.StatusNotFound)
}

func TestANewTokenWorksAtOnceOnEveryNode(t *testing.T) {
	t.Parallel()
	members := startMembers(t, 3, node.Config{})
	for round := range 9 {
		token, elsewhere := members[0].shardToken(fmt.Sprint("t", round), "eu-1"), members[1+round%2]
		switch round % 3 {
		case 0:
			elsewhere.post(token, "/v1/check", `{"shard": "eu-1"}`).Want(t, http.StatusOK)
		case 1:
			elsewhere.post("", "/v1/check", `{"shard": "eu-1", "token": "`+token+`"}`).Want(t, http.StatusOK)
		default:
			if _, err := watchEvents(testkit.Context(t), elsewhere.grpc(token)); codeOf(err) != api.CodeUnavailable {
				must(t, err)
			}
		}
	}
}

// holdOpen opens every kind of stream on every node. The result waits until they
// have all ended, and checks why.
func holdOpen(t *testing.T, members []*member, token string) (awaitEnd func(why string)) {
	ctx := testkit.Context(t)
	var ends []func() error
	var closed []chan nats.Status
	for _, m := range members {
		m.post(token, "/v1/tokens/whoami", "").Want(t, http.StatusOK)
		client := m.grpc(token)
		events, err := watchEvents(ctx, client)
		must(t, err)
		updates, err := client.WatchRegistry(ctx, &api.WatchRegistryRequest{})
		must(t, err)
		checks, err := client.CheckStream(ctx)
		must(t, err)
		ends = append(ends, drain(events.Recv), drain(updates.Recv), drain(checks.Recv))
		closed = append(closed, m.nats(token).StatusChanged(nats.CLOSED))
	}
	return func(why string) {
		for _, end := range ends {
			if err := end(); codeOf(err) != api.CodeUnauthenticated || !strings.Contains(err.Error(), why) {
				t.Errorf("a stream ended with %v, want %s", err, why)
			}
		}
		for _, change := range closed {
			select {
			case <-change:
			case <-ctx.Done():
				t.Fatal("a connection to NATS stays open")
			}
		}
	}
}

func drain[Message any](receive func() (Message, error)) func() error {
	return func() (err error) {
		for err == nil {
			_, err = receive()
		}
		return err
	}
}

func TestRevokingEndsStreamsOnEveryNode(t *testing.T) {
	t.Parallel()
	members := startMembers(t, 3, node.Config{})
	token, spared := members[0].shardToken("leaked", "eu-1"), members[0].shardToken("spared", "eu-1")
	awaitEnd, bystander := holdOpen(t, members, token), members[2].nats(spared)
	members[1].revoke("leaked")
	awaitEnd("was revoked")
	members[1].revoke(access.ID(token))
	must(t, bystander.FlushTimeout(natsTimeout))
	for _, m := range members {
		m.post(token, "/v1/check", `{"shard": "eu-1"}`).Want(t, http.StatusUnauthorized)
	}
}

func TestARequestThatWasHeldBackDoesNotOutliveItsToken(t *testing.T) {
	t.Parallel()
	m := startMember(t)
	stolen, ctx := m.token("stolen", `"role": "admin"`), testkit.Context(t)
	const body = `{"name": "backdoor", "role": "admin"}`
	overHTTP := dialAndSend(t, m.Address(), fmt.Sprintf(
		"POST /v1/tokens/create HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", stolen, 50_000+len(body), strings.Repeat(" ", 50_000)))
	conn := dialGRPC(t, m.grpcAddress(), httpclient.Credentials{Token: stolen})
	overGRPC, err := conn.NewStream(ctx, &grpc.StreamDesc{}, api.Shardwarden_CreateToken_FullMethodName)
	must(t, err)
	_, err = api.NewShardwardenClient(conn).Whoami(ctx, &api.WhoamiRequest{}) // so the call before it has been let in
	must(t, err)
	m.revoke("stolen")

	must(t, overGRPC.SendMsg(&api.CreateTokenRequest{Name: "backdoor", Role: "admin"}))
	wantCode(t, overGRPC.RecvMsg(&api.CreateTokenResponse{}), api.CodeUnauthenticated)
	_, err = io.WriteString(overHTTP, body)
	must(t, err)
	if status, err := bufio.NewReader(overHTTP).ReadString('\n'); !strings.Contains(status, "401") {
		t.Errorf("got %q, %v", status, err)
	}
}

func TestExpiryEndsStreams(t *testing.T) {
	t.Parallel()
	m := startMember(t)
	token := m.token("brief", `"role": "shard", "shard": "eu-1", "expires_in_seconds": 8`)
	holdOpen(t, []*member{m}, token)("expired")
	m.post(token, "/v1/check", `{"shard": "eu-1"}`).Want(t, http.StatusUnauthorized)
	m.post(m.AdminToken, "/v1/tokens/list", "").Want(t, http.StatusOK, "tokens.1.state", "expired")
}

func TestFailedLoginsLockNobodyOut(t *testing.T) {
	t.Parallel()
	members := startMembers(t, 2, node.Config{})
	leader, m := members[0], members[1]
	var guessing sync.WaitGroup
	for range 200 {
		guessing.Go(func() {
			if reply := m.post(access.NewToken(), "/v1/check", `{"shard": "eu-1"}`); reply.Status != http.StatusUnauthorized {
				t.Errorf("a guess got %v", reply)
			}
		})
	}
	for i := range 5 { // from the same address, with tokens that the node has yet to learn of
		token := leader.shardToken(fmt.Sprint("t", i), "eu-1")
		m.post(token, "/v1/check", `{"shard": "eu-1"}`).Want(t, http.StatusOK)
	}
	guessing.Wait()
	metrics := testnode.Send(t, http.MethodGet, m.Address(), "/metrics", "", bearer(m.AdminToken)).Body
	if !strings.Contains(metrics, `requests_total{code="unauthenticated",operation="Check"} 200`) || strings.Contains(metrics, "logins_failed_total 0") {
		t.Errorf("the failures are not counted:\n%s", metrics)
	}
}

func TestARestoreNamesTheTokensThatItWouldRevive(t *testing.T) {
	t.Parallel()
	m, fresh := startMember(t), startMember(t)
	leaked, kept := m.shardToken("leaked", "eu-1"), m.shardToken("kept", "eu-2")
	backup := m.post(m.AdminToken, "/v1/backup", "").Want(t, http.StatusOK).Body
	m.revoke("leaked")
	later := m.shardToken("later", "eu-3")
	works := func(on *member, token string, status int) {
		t.Helper()
		on.post(token, "/v1/tokens/whoami", "").Want(t, status)
	}

	for _, query := range []string{"?dry_run=1&revive_tokens=1", ""} {
		m.post(m.AdminToken, "/v1/restore"+query, backup).Want(t, http.StatusOK, "revivable_tokens", `["leaked"]`, "added_tokens", "[]")
		works(m, leaked, http.StatusUnauthorized)
	}
	m.post(m.AdminToken, "/v1/restore?revive_tokens=1", backup).Want(t, http.StatusOK, "revivable_tokens", `["leaked"]`)
	works(m, leaked, http.StatusOK)
	works(m, later, http.StatusOK)

	fresh.post(fresh.AdminToken, "/v1/restore", backup).Want(t, http.StatusOK, "added_tokens", `["first-admin","leaked","kept"]`)
	works(fresh, kept, http.StatusOK)
	fresh.post(fresh.AdminToken, "/v1/tokens/revoke", `{"id": "first-admin"}`).Want(t, http.StatusBadRequest) // two have that name now
}

func TestTheAuditTrailSaysWhoDidWhat(t *testing.T) {
	t.Parallel()
	members := startMembers(t, 3, node.Config{})
	m := members[1]
	shard := m.token("eu", `"role": "shard", "shard": "eu-1", "modules": ["Mod"]`)
	for range 2 { // the second changes nothing
		m.post(shard, "/v1/ranges/register", `{"module": "Mod", "min": 1, "max": 9}`).Want(t, http.StatusOK)
	}
	m.post(shard, "/v1/ranges/register", `{"module": "Mod", "min": 1, "max": 99}`).Want(t, http.StatusConflict)
	m.revoke("eu")
	m.post(m.AdminToken, "/v1/cluster/remove", `{"id": "n3"}`).Want(t, http.StatusOK)

	byAdmin := "token first-admin (" + access.ID(m.AdminToken) + ")"
	var reply testnode.Reply
	testkit.Eventually(t, func() error {
		reply = members[0].post(m.AdminToken, "/v1/audit", "").Want(t, http.StatusOK)
		if reply.Field("stale") != "false" {
			return fmt.Errorf("got %s", reply.Body)
		}
		return nil
	})
	reply.Want(t, http.StatusOK,
		"entries.0.action", "member.remove", "entries.0.by", byAdmin, "entries.0.from", "127.0.0.1", "entries.0.detail", "n3",
		"entries.1.action", "token.revoke", "entries.1.by", byAdmin,
		"entries.2.action", "registry.apply", "entries.2.by", "token eu ("+access.ID(shard)+")", "entries.2.detail", "revision 1: created range 1-9 of Mod",
		"entries.3.action", "token.create", "entries.3.detail", "token eu ("+access.ID(shard)+"): shard eu-1, modules Mod",
		"entries.4.action", "member.add", "entries.4.by", "node n3")
	if at := reply.Field("entries.0.at"); !strings.HasSuffix(at, "Z") {
		t.Errorf("the time is %q", at)
	}
	members[0].post(m.AdminToken, "/v1/audit", `{"action": "token", "limit": 1}`).Want(t, http.StatusOK, "entries.0.action", "token.revoke", "entries.1", "absent")
}
