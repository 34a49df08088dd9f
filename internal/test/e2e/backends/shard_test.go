package backends

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

const (
	ratedRPC     = 24173001
	statelessRPC = 24173002

	manifest = `{"modules": [{"name": "Mod", "range": {"min": 24173000, "max": 24173099}, "rpcs": [
		{"name": "Rated", "id": 24173001, "direction": "client_to_server", "min_interval_ms": 3600000},
		{"name": "Stateless", "id": 24173002, "direction": "client_to_server"}]}]}`
)

// A shard talks to one node over HTTP.
type shard struct {
	*rig.Node
	t *testing.T
}

// start runs a node at the debug level. Unless args say otherwise, its store timeout
// is long, so that a slow machine does not look like an outage.
func start(t *testing.T, id string, args ...string) shard {
	t.Helper()
	s := shard{testkit.Node(t, id, append([]string{"--log-level", "debug", "--store-timeout", "20s"}, args...)...), t}
	testkit.Eventually(t, func() error { return s.post("/v1/registry/apply", manifest, new(any)) })
	return s
}

func (s shard) post(path, body string, reply any) error {
	text, err := httpclient.Do(s.t.Context(), http.MethodPost, s.Address(), path, []byte(body))
	if err != nil {
		return err
	}
	return json.Unmarshal(text, reply)
}

// checkField returns an error unless the reply has field with that value.
func (s shard) checkField(path, body, field string, wanted any) error {
	var reply map[string]any
	if err := s.post(path, body, &reply); err != nil {
		return err
	}
	if fmt.Sprint(reply[field]) != fmt.Sprint(wanted) {
		return fmt.Errorf("%s %s: %s is not %v in %v", path, body, field, wanted, reply)
	}
	return nil
}

// checkVerdicts returns an error unless each identity's call gets the wanted reason,
// or "accepted", or "degraded".
func (s shard) checkVerdicts(rpcID int, wanted string, identities ...string) error {
	var calls []string
	for _, identity := range identities {
		calls = append(calls, fmt.Sprintf(`{"rpc_id": %d, "sender": {"identity": %q}}`, rpcID, identity))
	}
	var reply struct {
		Verdicts []struct {
			Accepted, Degraded bool
			Reason, Message    string
		}
	}
	if err := s.post("/v1/check", `{"shard": "eu", "calls": [`+strings.Join(calls, ",")+`]}`, &reply); err != nil {
		return err
	}
	for i, identity := range identities {
		verdict := reply.Verdicts[i]
		got := verdict.Reason
		if verdict.Accepted {
			got = map[bool]string{false: "accepted", true: "degraded"}[verdict.Degraded]
		}
		if got != wanted {
			return fmt.Errorf("%s is not %s: %+v", identity, wanted, verdict)
		}
	}
	return nil
}

func (s shard) expect(wanted string, identities ...string) {
	s.t.Helper()
	testkit.Must(s.t, s.checkVerdicts(ratedRPC, wanted, identities...))
}

// newIdentities returns identities that were never used before.
func newIdentities(size int) (identities []string) {
	for range size {
		identities = append(identities, rand.Text())
	}
	return identities
}

// wantWorking waits until checks are judged, and then uses every Lua script once. It starts with
// enough identities to reach every master of a Redis Cluster.
func (s shard) wantWorking() {
	s.t.Helper()
	testkit.Eventually(s.t, func() error { return s.checkVerdicts(ratedRPC, "accepted", newIdentities(40)...) })
	identity := rand.Text()
	stay := fmt.Sprintf(`{"shard": "eu", "identity": %q, "connection": "1"`, identity)
	testkit.Must(s.t, s.checkField("/v1/players/connect", stay+"}", "outcome", "new"))
	s.expect("accepted", identity)
	s.expect("rate_limited", identity)
	testkit.Must(s.t, s.checkField("/v1/marks/claim", stay+`, "module": "Mod"}`, "send", true))
	testkit.Must(s.t, s.checkField("/v1/marks/release", stay+`, "module": "Mod"}`, "stale", false))
	testkit.Must(s.t, s.checkField("/v1/players/disconnect", stay+"}", "outcome", "cleared"))
	s.expect("accepted", identity)

	other := fmt.Sprintf(`{"shard": %q`, rand.Text())
	testkit.Must(s.t, s.checkField("/v1/players/connect", other+`, "identity": "p1", "claim": ["Mod"]}`, "send", "[Mod]"))
	testkit.Must(s.t, s.checkField("/v1/players/connect", other+`, "identity": "p1"}`, "outcome", "reconnected"))
	testkit.Must(s.t, s.checkField("/v1/shards/heartbeat", other+"}", "outcome", "alive"))
	testkit.Must(s.t, s.checkField("/v1/missions/finish", other+"}", "cleared", 1))
	s.wantMessagesWorking()
}

// wantMessagesWorking sends one message that is held for a player in transit, and one to an inbox.
func (s shard) wantMessagesWorking() {
	s.t.Helper()
	const manifest = `{"modules": [{"name": "Mail", "range": {"min": 500, "max": 500}, "rpcs": [{"name": "Note", "id": 500, "direction": "server_to_all_clients"}]}]}`
	identity, home := rand.Text(), rand.Text()
	var inbox struct{ Deliveries []struct{ Cursor string } }
	for _, request := range [][2]string{
		{"/v1/registry/apply", manifest},
		{"/v1/players/connect", fmt.Sprintf(`{"shard": "eu", "identity": %q}`, identity)},
		{"/v1/players/disconnect", fmt.Sprintf(`{"shard": "eu", "identity": %q, "transfer": true}`, identity)},
		{"/v1/messages/send", fmt.Sprintf(`{"shard": "eu", "request_id": "1", "messages": [{"rpc_id": 500, "identities": [%q], "shards": ["eu"]}]}`, identity)},
		{"/v1/players/connect", fmt.Sprintf(`{"shard": %q, "identity": %q}`, home, identity)},
		{"/v1/messages/send", fmt.Sprintf(`{"shard": "eu", "messages": [{"rpc_id": 500, "shards": [%q]}]}`, home)},
		{"/v1/messages/receive", fmt.Sprintf(`{"shard": %q}`, home)},
	} {
		testkit.Must(s.t, s.post(request[0], request[1], &inbox))
	}
	if len(inbox.Deliveries) != 2 {
		s.t.Fatalf("the inbox has %v", inbox.Deliveries)
	}
	testkit.Must(s.t, s.checkField("/v1/messages/receive", fmt.Sprintf(`{"shard": %q, "cursor": %q}`, home, inbox.Deliveries[0].Cursor), "cursor", inbox.Deliveries[1].Cursor))
}

// secret is the password of every test.
const secret = "hunter2hunter2"

func (s shard) wantSecretHidden() {
	s.t.Helper()
	var diagnosis any
	testkit.Must(s.t, s.post("/v1/node/diagnose", "{}", &diagnosis))
	if strings.Contains(s.Log()+fmt.Sprint(diagnosis), secret) {
		s.t.Errorf("the secret is in the log, or in %v", diagnosis)
	}
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// wantRefusedStart expects exit code 1, and one line that names the cause.
func wantRefusedStart(t *testing.T, cause string, args ...string) {
	t.Helper()
	result := testkit.Run(t, append([]string{"serve", "--listen", "127.0.0.1:0", "--store-timeout", "20s"}, args...)...)
	output := strings.TrimSpace(result.Stdout + result.Stderr)
	if result.Code != 1 || strings.Contains(output, "\n") || !strings.Contains(output, cause) || strings.Contains(output, secret) {
		t.Errorf("%q: want one line with %q and no secret; got exit code %d and\n%s", args, cause, result.Code, output)
	}
}

// deadAddress reserves a port on which nothing listens.
func deadAddress(t *testing.T) string {
	t.Helper()
	return testkit.Ports(t).Address(0)
}
