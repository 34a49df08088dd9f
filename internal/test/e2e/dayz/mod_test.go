package dayz

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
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

const manifest = `{"modules": [{"name": "Mod", "range": {"min": 1, "max": 9}, "rpcs": [
	{"name": "Free", "id": 1, "direction": "client_to_server"},
	{"name": "Once", "id": 2, "direction": "client_to_server", "min_interval_ms": 3600000},
	{"name": "Open", "id": 3, "direction": "client_to_server", "target_type": "Base1", "max_distance": 3,
	 "require_authenticated_sender": true, "require_alive_sender": true},
	{"name": "Use", "id": 4, "direction": "client_to_server", "target_type": "ItemBase", "require_target_ownership": true},
	{"name": "Emote", "id": 5, "direction": "client_to_server", "target_type": "PlayerBase", "require_target_ownership": true},
	{"name": "Trial", "id": 6, "direction": "client_to_server", "min_interval_ms": 3600000, "shadow": true}]}]}`

// A world is the mod's code and a node that requires tokens. Test cases share one, and use
// different names for their shards and players.
type world struct {
	*program
	// config is that of the node, for others to join with.
	config                          node.Config
	address, adminToken, shardToken string
}

func newWorld(t *testing.T, p *program, store connstate.Config) *world {
	security, err := rig.NewSecurity(t.TempDir())
	testkit.Must(t, err)
	config := node.Config{SecretFile: security.SecretFile, FirstTokenHash: access.Hash(security.AdminToken), SharedStore: connstate.NewMemory(store)}
	w := &world{p, config, testnode.Start(t, config).Address(), security.AdminToken, access.NewToken()}
	w.post(t, "registry/apply", manifest)
	w.post(t, "tokens/create", fmt.Sprintf(`{"name": "dayz", "role": "shard", "shard": "eu-*", "hash": %q}`, access.Hash(w.shardToken)))
	return w
}

func (w *world) post(t *testing.T, route, body string) testnode.Reply {
	t.Helper()
	return testnode.Send(t, http.MethodPost, w.address, "/v1/"+route, body, http.Header{"Authorization": {"Bearer " + w.adminToken}}).Want(t, http.StatusOK)
}

// heldByAnother reports whether the player is connected to a shard other than the given one.
func (w *world) heldByAnother(t *testing.T, identity, shard string) bool {
	t.Helper()
	body := fmt.Sprintf(`{"shard": %q, "identity": %q, "module": "X"}`, shard, identity)
	return w.post(t, "marks/should-send", body).Field("stale") == "true"
}

func (w *world) wantConnected(t *testing.T, identity string) {
	t.Helper()
	if !w.heldByAnother(t, identity, "eu-other") {
		t.Errorf("%s is not connected", identity)
	}
}

// boot starts a server on the sample settings, with changes in pairs of key and value.
func (w *world) boot(t *testing.T, shard string, changes ...any) *server {
	text, err := os.ReadFile(modFolder + "settings.json")
	testkit.Must(t, err)
	var settings map[string]any
	testkit.Must(t, json.Unmarshal(text, &settings))
	for change := range slices.Chunk(append([]any{"shard", shard, "token", w.shardToken, "nodes", urls(w.address)}, changes...), 2) {
		settings[change[0].(string)] = change[1]
	}
	text, err = json.Marshal(settings)
	testkit.Must(t, err)
	s := boot(t, w.program, string(text))
	t.Cleanup(func() {
		if output := fmt.Sprint(s.log, s.results); strings.Contains(output, w.shardToken) {
			t.Errorf("the token is in %s", output)
		}
	})
	return s
}

func urls(addresses ...string) (list []string) {
	for _, address := range addresses {
		list = append(list, "http://"+address)
	}
	return list
}

func TestMod(t *testing.T) {
	t.Parallel()
	w := newWorld(t, compile(t), connstate.Config{Timeout: time.Minute})
	cases := map[string]func(*testing.T, *world){
		"settings": testSettings, "facts": testFacts, "targets": testTargets, "batches": testBatches, "floods": testFloods,
		"claims": testClaims, "transfer": testTransfer, "missions": testMissions, "timeout": testTimeout,
		"failover": testFailover, "lost replies": testLostReplies, "outage": testOutage, "refused": testRefused,
		"lost data": testLostData, "older node": testOlderNode,
	}
	ran := 0
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			ran++
			test(t, w)
		})
	}
	if t.Failed() || ran < len(cases) {
		return
	}
	// No compiler checks the mod, so a wrong name is found only if its statement runs.
	for _, place := range slices.Sorted(maps.Keys(w.ran)) {
		if !w.ran[place].Load() {
			t.Errorf("%s never ran", place)
		}
	}
	for _, name := range []string{"Settings", "Reply", "ClaimReply", "Error", "Verdict", "ShadowRefusal"} {
		for _, field := range w.classes["Shardwarden"+name].fields {
			if _, read := fieldsRead.Load("Shardwarden" + name + "." + field.name); !read {
				t.Errorf("nothing had a value for %s of Shardwarden%s", field.name, name)
			}
		}
	}
}

// The mod must not block or send an RPC to a client. It cannot while the stand-in for the
// engine has no function for either, because the interpreter refuses unknown calls.
func TestEngineHasNoWayToBlockOrToReachAClient(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/engine.c")
	testkit.Must(t, err)
	if found := regexp.MustCompile(`_now\b|RPC|Sleep|Synch`).Find(text); found != nil {
		t.Errorf("engine.c has %s", found)
	}
}

func TestConfigListsEveryFolderOfScripts(t *testing.T) {
	t.Parallel()
	config, err := os.ReadFile(modFolder + "Shardwarden/config.cpp")
	testkit.Must(t, err)
	folders, err := os.ReadDir(modFolder + "Shardwarden/Scripts")
	testkit.Must(t, err)
	for _, folder := range folders {
		if !strings.Contains(string(config), `"Shardwarden/Scripts/`+folder.Name()+`"`) {
			t.Errorf("config.cpp lacks %s", folder.Name())
		}
	}
}
