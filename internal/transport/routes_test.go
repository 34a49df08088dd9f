package transport_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/service/services"
	"github.com/shardwarden/shardwarden/internal/shared/routes"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/internal/transport"
)

// The node counts each request under the gRPC method that carried it out, which
// shows where a route leads.
func TestRoutesAgreeWithOpenAPIAndGRPC(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{}).Address()
	var spec struct {
		Paths map[string]map[string]struct {
			OperationID string `yaml:"operationId"`
		}
	}
	testkit.Must(t, yaml.Unmarshal([]byte(readFile(t, "api/openapi.yaml")), &spec))
	manual := readFile(t, "docs/api.md")

	routed := map[string]bool{}
	for path, verbs := range spec.Paths {
		if !strings.Contains(manual, "`"+path+"`") {
			t.Errorf("docs/api.md lacks %s", path)
		}
		for _, verb := range []string{http.MethodGet, http.MethodPost} {
			operation, listed := verbs[strings.ToLower(verb)]
			method := strings.TrimSuffix(operation.OperationID, "ByPost")
			label := `operation="` + method + `"`
			before := testnode.Metric(t, address, "requests_total", label)
			reply := testnode.Send(t, verb, address, path, "", nil)
			if reply.Status == http.StatusNotFound || listed == (reply.Status == http.StatusMethodNotAllowed) {
				t.Errorf("%s %s: listed is %v, but the node answers %d", verb, path, listed, reply.Status)
			}
			if listed && strings.HasPrefix(path, "/v1/") {
				routed[method] = testnode.Metric(t, address, "requests_total", label) == before+1
			}
		}
	}
	wanted := map[string]bool{}
	for _, method := range allMethods() {
		if routes.Of(method).Path != "" {
			wanted[string(method.Name())] = true
		}
	}
	if diff := cmp.Diff(wanted, routed); diff != "" {
		t.Errorf("gRPC methods (-), and those that a route leads to (+):\n%s", diff)
	}
}

func allMethods() (all []protoreflect.MethodDescriptor) {
	methods := api.File_shardwarden_v1_shardwarden_proto.Services().Get(0).Methods()
	for i := range methods.Len() {
		all = append(all, methods.Get(i))
	}
	return all
}

func TestEveryMethodHasOneRowInTheTable(t *testing.T) {
	t.Parallel()
	rows := map[protoreflect.MethodDescriptor][]*transport.Operation{}
	for _, op := range transport.New(transport.Config{Services: &services.Set{}}).Operations {
		rows[op.Method] = append(rows[op.Method], op)
	}
	for _, method := range allMethods() {
		if len(rows[method]) != 1 {
			t.Errorf("%s has %d rows in operations.go, want 1", method.Name(), len(rows[method]))
			continue
		}
		streams := method.IsStreamingClient() || method.IsStreamingServer()
		if streams != (rows[method][0].HandleStream != nil) {
			t.Errorf("the row of %s must have a stream handler if, and only if, the method streams", method.Name())
		}
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testkit.Root(), path))
	testkit.Must(t, err)
	return string(text)
}

func TestBackupTravelsAsAFile(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{}).Address()
	backup := testnode.Get(t, address, "/v1/backup").Want(t, http.StatusOK).Body
	testnode.Post(t, address, "/v1/ranges/register", `{"module": "Late", "min": 1, "max": 9}`).Want(t, http.StatusOK, "revision", "1")
	testnode.Post(t, address, "/v1/restore?dry_run=1", backup).Want(t, http.StatusOK, "revision", "1", "differences", `["removed Late: range 1-9"]`)
	testnode.Post(t, address, "/v1/restore", backup).Want(t, http.StatusOK, "revision", "2", "removed", "1")
}
