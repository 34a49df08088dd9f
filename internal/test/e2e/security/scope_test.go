package security

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

func TestAShardTokenStaysInItsScope(t *testing.T) {
	t.Parallel()
	m := startMember(t)
	exact, prefix, all := m.shardToken("exact", "eu-1"), m.shardToken("prefix", "eu-*"), m.shardToken("all", "*")
	modded := m.token("modded", `"role": "shard", "shard": "eu-1", "modules": ["Mine", "AlsoMine"]`)
	const rpc = `{"module": %q, "name": "R", "id": %d, "direction": "client_to_server", "min_interval_ms": %d, "replace": %t}`
	for _, c := range []struct {
		token, path, body string
		status            int
	}{
		{exact, "/v1/check", `{"shard": "eu-1"}`, 200},
		{exact, "/v1/check", `{"shard": "eu-10"}`, 403},
		{exact, "/v1/check", `{"shard": "EU-1"}`, 403},
		{exact, "/v1/check", `{"shard": "eu-1", "shard": "us-1"}`, 400},
		{prefix, "/v1/check", `{"shard": "eu-10"}`, 200},
		{prefix, "/v1/check", `{"shard": "eu"}`, 403},
		{all, "/v1/check", `{}`, 403},
		{all, "/v1/missions/finish", `{"shard": "us-1"}`, 200},
		{all, "/v1/missions/finish", `{"all": true}`, 403},
		{exact, "/v1/missions/finish", `{"all": true, "shard": "eu-1"}`, 403},
		{m.AdminToken, "/v1/missions/finish", `{"all": true}`, 200},

		{exact, "/v1/ranges/register", `{"module": "Theirs", "min": 1, "max": 9}`, 200},
		{exact, "/v1/rpcs/register", fmt.Sprintf(rpc, "Theirs", 1, 500, false), 200},
		{exact, "/v1/rpcs/register", fmt.Sprintf(rpc, "Theirs", 1, 0, true), 403},
		{exact, "/v1/registry/apply", `{"modules": [{"name": "Theirs"}], "replace": true}`, 403},
		{modded, "/v1/ranges/register", `{"module": "Mine", "min": 10, "max": 19}`, 200},
		{modded, "/v1/rpcs/register", fmt.Sprintf(rpc, "Mine", 10, 500, true), 200},
		{modded, "/v1/rpcs/register", fmt.Sprintf(rpc, "Theirs", 1, 0, true), 403},
		{modded, "/v1/rpcs/register", fmt.Sprintf(rpc, "Mine", 1, 0, true), 409},
		{modded, "/v1/registry/apply", `{"modules": [{"name": "AlsoMine"}, {"name": "Theirs", "reserved_ids": [77]}]}`, 403},
		{modded, "/v1/registry/apply", `{"modules": [{"name": "Mine", "reserved_ids": [1]}], "replace": true}`, 409},
		{modded, "/v1/registry/apply", `{"modules": [{"name": "Mine", "rpcs": [{"module": "Theirs", "name": "R", "id": 1}]}], "replace": true}`, 400},
	} {
		if reply := m.post(c.token, c.path, c.body); reply.Status != c.status {
			t.Errorf("%s %s: got %d, want %d: %s", c.path, c.body, reply.Status, c.status, reply.Body)
		}
	}
	m.post(exact, "/v1/rpcs/get", `{"id": 1}`).Want(t, http.StatusOK, "rpc.module", "Theirs", "rpc.min_interval_ms", "500")
}

func TestEveryMessageOfAStreamIsAuthorized(t *testing.T) {
	t.Parallel()
	m := startMember(t)
	stream, err := m.grpc(m.shardToken("eu", "eu-1")).CheckStream(testkit.Context(t))
	must(t, err)
	must(t, stream.Send(&api.CheckStreamRequest{Shard: "eu-1"}))
	_, err = stream.Recv()
	must(t, err)
	must(t, stream.Send(&api.CheckStreamRequest{Shard: "us-1"}))
	_, err = stream.Recv()
	wantCode(t, err, api.CodePermissionDenied)
}

func TestTokensComeByHeaderOrBodyButNeverByURL(t *testing.T) {
	t.Parallel()
	m := startMember(t)
	token, padding := m.shardToken("eu", "eu-1"), strings.Repeat(" ", 100_000)
	for _, body := range []string{
		`{"token": "T", "shard": "eu-1"}`, "\uFEFF" + `{"shard": "eu-1", "calls": [], "token": "T"}`,
		`{"token": "T",` + padding + `"shard": "eu-1"}`, `{"shard": "eu-1",` + padding + `"token": "T"}`,
	} {
		m.post("", "/v1/check", strings.Replace(body, "T", token, 1)).Want(t, http.StatusOK)
	}
	m.post("", "/v1/check", `{"shard": "eu-1", "calls": [{"token": "`+token+`"}]}`).Want(t, http.StatusUnauthorized)
	m.post("", "/v1/check", `{"shard": eu-1, "token": "`+token+`"}`).Want(t, http.StatusBadRequest)
	m.post("", "/v1/check?always_200=1", `{"shard": "eu-1"}`).Want(t, http.StatusOK, "ok", "false", "error.code", "unauthenticated")
	m.post(token, "/v1/check?always_200=1", `{"shard": "us-1"}`).Want(t, http.StatusOK, "ok", "false", "error.code", "permission_denied")
	testnode.Send(t, http.MethodGet, m.Address(), "/v1/registry/dump", "", http.Header{"Authorization": {"bearer  " + token}}).Want(t, http.StatusOK)
	if reply := testnode.Get(t, m.Address(), "/v1/registry/dump?token="+token).Want(t, http.StatusBadRequest); strings.Contains(reply.Body, token) {
		t.Errorf("the reply repeats the token: %s", reply.Body)
	}
	for _, path := range []string{"/debug/pprof/", "/debug/pprof/heap", "/debug/vars"} {
		m.post(m.AdminToken, path, "").Want(t, http.StatusNotFound)
	}
}

func TestTheGoClientDoesNotRetryARevokedToken(t *testing.T) {
	t.Parallel()
	m, ctx := startMember(t), testkit.Context(t)
	m.post(m.AdminToken, "/v1/registry/apply", `{"modules": [{"name": "M", "range": {"min": 1, "max": 1},
		"rpcs": [{"name": "R", "id": 1, "direction": "client_to_server", "min_interval_ms": 1}]}]}`).Want(t, http.StatusOK)
	shard, err := client.New(ctx, client.Config{
		Servers: []string{m.Address()}, Shard: "eu-1", Token: m.shardToken("eu", "eu-1"), Timeout: time.Hour, Logger: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	defer shard.Close()
	call := &registry.Call{RPCID: 1, Sender: registry.Sender{Identity: "p1"}}
	if verdict := shard.Check(ctx, call); !verdict.Accepted {
		t.Fatal(verdict)
	}
	m.revoke("eu")
	if verdict := shard.Check(ctx, call); verdict.Accepted || !strings.Contains(verdict.Message(), "was revoked") || ctx.Err() != nil {
		t.Error(verdict, ctx.Err())
	}
	_, err = shard.Connect(ctx, "p1", client.ConnectOptions{})
	wantCode(t, err, api.CodeUnauthenticated)
}

func TestTheGoClientFindsOutAtOnceThatItsTokenIsWrong(t *testing.T) {
	t.Parallel()
	m := startMember(t)
	for token, code := range map[string]string{
		m.shardToken("eu", "eu-1"): "ok", m.shardToken("us", "us-1"): api.CodePermissionDenied, m.token("read", `"role": "read"`): api.CodePermissionDenied,
		"": api.CodeUnauthenticated, access.NewToken(): api.CodeUnauthenticated, "two words": api.CodeInvalidArgument,
	} {
		for _, config := range []client.Config{{Servers: []string{m.Address()}}, {GRPCServers: []string{m.grpcAddress()}}} {
			config.Shard = "eu-1"
			config.Token = token
			shard, err := client.New(testkit.Context(t), config)
			wantCode(t, err, code)
			if err == nil {
				shard.Close()
			}
		}
	}
}
