package security

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/nats-io/nats.go"

	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// cli runs a command, and returns all that it printed.
func cli(t *testing.T, code int, args ...string) string {
	t.Helper()
	result := testkit.Run(t, args...)
	if result.Code != code {
		t.Fatalf("%q: want exit code %d, got %+v", args, code, result)
	}
	return result.Stdout + result.Stderr
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestFromInitToALostAdminToken(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new folder")
	config := filepath.Join(dir, "shardwarden.yaml")
	wantText(t, cli(t, 0, "init", dir), "serve --config "+config)
	first, err := secret.ReadFile(filepath.Join(dir, "admin.token"))
	must(t, err)
	for _, name := range []string{"cluster.secret", "admin.token"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	wantText(t, cli(t, 1, "init", dir), "overwrites nothing")
	must(t, os.Rename(filepath.Join(dir, "admin.token"), filepath.Join(dir, "safe")))
	wantText(t, cli(t, 0, "init", dir, "--if-missing"), "set up already")
	must(t, os.Rename(filepath.Join(dir, "safe"), filepath.Join(dir, "admin.token")))

	node := testkit.Node(t, "n1", "--config", config, "--snapshot-after", "2")
	run := func(code int, args ...string) string {
		t.Helper()
		return cli(t, code, append(args, "--config", config, "--server", node.Address())...)
	}
	wantText(t, cli(t, 1, "list", "--server", node.Address()), "this cluster needs a token: set SHARDWARDEN_TOKEN")
	created := testkit.Run(t, "token", "create", "eu", "--shard", "eu-*", "--module", "MyMod", "--expires", "90d", "--config", config, "--server", node.Address())
	shard := strings.TrimSpace(created.Stdout)
	if !access.WellFormed(shard) || strings.Contains(created.Stderr, shard) {
		t.Fatalf("got %+v", created)
	}
	run(0, "apply", filepath.Join(testkit.Root(), "examples/mymod.yaml"), "--token", shard)
	wantText(t, run(1, "doctor", "--token", shard), "has the role shard")
	wantText(t, run(0, "doctor"), "n1 leads")
	wantText(t, run(0, "token", "list"), "first-admin", access.ID(shard), "eu-*", "MyMod")

	run(0, "bench", "--register", "--use-secret", "--duration", "50ms", "--warm-up", "0s", "--callers", "1") // over gRPC

	backup := filepath.Join(dir, "backup")
	run(0, "backup", backup)
	wantText(t, run(0, "token", "revoke", shard), "Revoked eu")
	wantText(t, run(0, "restore", backup, "--dry-run"), "token eu was revoked since the backup, and stays so; --revive-tokens would revive it")

	run(0, "token", "revoke", "first-admin")
	node.Kill()
	must(t, node.Up(testkit.Context(t)))
	wantText(t, run(1, "token", "list"), "first-admin ("+access.ID(first)+") was revoked")

	run(0, "ping", "--ready")

	rescue := filepath.Join(dir, "rescue.token")
	for range 2 {
		run(0, "token", "create", "rescue", "--role", "admin", "--use-secret", "--out", rescue, "--expires", "1h")
	}
	wantText(t, run(1, "token", "create", "rescue", "--role", "admin", "--use-secret", "--out", rescue), "this is already")
	audit := run(0, "audit", "--token-file", rescue)
	wantText(t, audit, "the cluster secret  ", "token.create", "token rescue", "registry.apply", "created MyMod.Interact")
	if strings.Count(audit, "token.create") != 3 {
		t.Errorf("a restart or a repeat made a token:\n%s", audit)
	}

	// Nothing on disk but the token's own file holds its text.
	stored, err := os.ReadFile(filepath.Join(node.DataDir, "raft.db"))
	saved, savedErr := os.ReadFile(config)
	if err != nil || savedErr != nil || strings.Contains(string(stored)+string(saved)+node.Log(), first) || strings.Contains(string(stored), shard) {
		t.Errorf("a token is stored as it is (%v, %v)", err, savedErr)
	}
}

func TestATokenDoesNotLeaveTheMachineInTheClear(t *testing.T) {
	t.Parallel()
	// The address is one for documentation, and is refused before it is dialled.
	wantText(t, cli(t, 1, "list", "--server", "192.0.2.1", "--token", access.NewToken()), "would cross the network to 192.0.2.1:7400 unencrypted")
}

func TestLogsAndOutputEscapeTextAndHideTokens(t *testing.T) {
	t.Parallel()
	const hostile = "x\nlevel=ERROR msg=forged\r\x1b[2J\u009b31m\u202e\x7f"
	name, err := json.Marshal(hostile)
	must(t, err)
	for _, format := range []string{"text", "json"} {
		security := newSecurity(t)
		node, token, wrong := secureProcess(t, "n1", security, "--log-level", "debug", "--log-format", format), security.AdminToken, access.NewToken()
		post := func(token, path, body string, status int) {
			t.Helper()
			send(t, http.MethodPost, node.Address(), path, strings.ReplaceAll(body, "NAME", string(name)), token).Want(t, status)
		}
		post(token, "/v1/registry/apply", `{"modules": [{"name": NAME, "range": {"min": 1, "max": 9}, "rpcs": [{"name": NAME, "id": 1, "direction": "server_to_client"}]}]}`, 200)
		post(token, "/v1/ranges/register", `{"module": "M", "min": 1, "max": 9}`, 409)
		post(token, "/v1/check", `{"shard": NAME, "calls": [{"rpc_id": 1, "sender": {"identity": NAME}}]}`, 200)
		post(token, "/v1/missions/finish", `{"shard": NAME, "mission": NAME}`, 200)
		post(token, "/v1/tokens/create", `{"name": "t", "role": "shard", "shard": NAME}`, 200)
		post(token, "/v1/missions/finish", fmt.Sprintf(`{"shard": %q}`, token), 200) // in the wrong place
		post(wrong, "/v1/check", "", 401)
		if _, err := dialNATS(t, node.NATSURL(), "", nats.UserInfo(wrong, "")); err == nil {
			t.Error("NATS took a user for a token")
		}
		awaitLogCount(t, node, "swt_REDACTED", 2)

		printed := node.Log() + send(t, http.MethodGet, node.Address(), "/metrics", "", token).Body
		if strings.Contains(printed, token) || strings.Contains(printed, wrong) {
			t.Errorf("a token is in the log or the metrics:\n%s", printed)
		}
		printed = node.Log()
		for _, command := range [][]string{{"list"}, {"audit"}, {"token", "list"}, {"check", "1", "--side", "client"}} {
			printed += cli(t, 0, append(command, "--server", node.Address(), "--token", token, fmt.Sprint("--json=", format == "json"))...)
		}
		if strings.Count(printed, "msg=forged") < 6 || strings.Contains(printed, "\nlevel=ERROR") ||
			strings.ContainsFunc(printed, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("as %s: %q", format, printed)
		}
	}
}
