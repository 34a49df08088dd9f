package transport_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

type watch struct {
	api.Shardwarden_WatchRegistryClient
}

// An update is the parts of one change, put together.
type update struct {
	revision    uint64
	fingerprint string
	startOver   bool
	parts       int
	ids         []int32
}

func (n grpcNode) watch(t *testing.T, fingerprint string) watch {
	t.Helper()
	stream, err := n.WatchRegistry(testkit.Context(t), &api.WatchRegistryRequest{Fingerprint: fingerprint})
	testkit.Must(t, err)
	return watch{stream}
}

func (w watch) next(t *testing.T) (u update) {
	t.Helper()
	for more := true; more; u.parts++ {
		part, err := w.Recv()
		testkit.Must(t, err)
		if part.GetStartOver() {
			u.startOver = true
			u.ids = nil
		}
		for _, module := range part.GetModules() {
			for _, def := range module.GetRpcs() {
				u.ids = append(u.ids, def.GetId())
			}
		}
		u.revision = part.GetRevision()
		u.fingerprint = part.GetFingerprint()
		more = part.GetMore()
	}
	return u
}

func (w watch) want(t *testing.T, revision uint64, startOver bool, ids ...int32) (fingerprint string) {
	t.Helper()
	u := w.next(t)
	slices.Sort(u.ids)
	if u.revision != revision || u.startOver != startOver || !slices.Equal(u.ids, ids) {
		t.Fatalf("got %+v, want revision %d, start over %v, ids %v", u, revision, startOver, ids)
	}
	return u.fingerprint
}

// bulky returns definitions of more than 500 bytes each.
func bulky(first, count int32) *api.Module {
	module := &api.Module{Name: "Mod"}
	for id := first; id < first+count; id++ {
		module.Rpcs = append(module.Rpcs, &api.Definition{
			Name: fmt.Sprintf("%0256d", id), Id: id, Direction: "server_to_client", TargetType: strings.Repeat("T", 256),
		})
	}
	return module
}

func TestWatchSendsChangesAndResumes(t *testing.T) {
	t.Parallel()
	n := startGRPCNode(t, node.Config{})
	live := n.watch(t, "")
	first := live.want(t, 1, true, ping, loot)
	backup := n.backup(t)
	n.apply(t, bulky(3, 1))
	live.want(t, 2, false, 3)
	n.apply(t, bulky(3, 2))
	last := live.want(t, 3, false, 4)

	n.watch(t, first).want(t, 3, false, 3, 4)
	n.watch(t, last).want(t, 3, false)
	n.watch(t, "of another cluster").want(t, 3, true, ping, loot, 3, 4)

	_, err := n.restore(t, backup, false)
	testkit.Must(t, err)
	if restored := live.want(t, 4, true, ping, loot); restored != first {
		t.Errorf("the fingerprint is %s after the restore, want %s", restored, first)
	}
	n.watch(t, last).want(t, 4, true, ping, loot)
}

func TestWatchReportsNewMembers(t *testing.T) {
	t.Parallel()
	store := connstate.NewMemory(connstate.Config{})
	n := startGRPCNode(t, node.Config{SharedStore: store})
	live := n.watch(t, "")
	live.want(t, 1, true, ping, loot)
	testnode.Start(t, node.Config{ID: "n2", SharedStore: store, Join: []string{n.node.Address()}})
	live.want(t, 1, false)
}

func TestLargeRegistryTravelsInParts(t *testing.T) {
	t.Parallel()
	n := startGRPCNode(t, node.Config{})
	n.apply(t, bulky(3, 2100))
	n.apply(t, bulky(2103, 2100))
	if u := n.watch(t, "").next(t); len(u.ids) != 4202 || u.parts < 3 || u.revision != 3 {
		t.Errorf("%d definitions in %d parts at revision %d", len(u.ids), u.parts, u.revision)
	}
}

func TestRestoreTakesAFileInParts(t *testing.T) {
	t.Parallel()
	n := startGRPCNode(t, node.Config{})
	parts := slices.Collect(slices.Chunk(slices.Concat(n.backup(t)...), 50))
	n.apply(t, bulky(3, 1))
	_, err := n.restore(t, parts[:len(parts)-1], false)
	wantError(t, err, codes.InvalidArgument, "invalid_argument")
	if reply, err := n.restore(t, parts, true); reply.GetRemoved() != 1 {
		t.Errorf("a dry run: %v, %v", reply, err)
	}
	n.watch(t, "").want(t, 2, true, ping, loot, 3)
}

func TestDumpSendsOnlyWhatHasChanged(t *testing.T) {
	t.Parallel()
	n := startGRPCNode(t, node.Config{})
	web := testnode.Endpoint{TB: t, Address: n.node.Address()}
	const path, since = "/v1/registry/dump", `{"since": %q}`
	first := web.Post(path, "").Want(t, http.StatusOK, "changes_only", "absent").Field("fingerprint")
	backup := n.backup(t)
	n.apply(t, bulky(3, 1))

	changes := web.Post(path, since, first)
	changes.Want(t, http.StatusOK, "changes_only", "true", "revision", "2", "modules.0.rpcs.0.id", "3", "modules.0.rpcs.1", "absent", "modules.1", "absent")
	last := changes.Field("fingerprint")
	web.Post(path, since, last).Want(t, http.StatusOK, "changes_only", "true", "modules", "[]")
	web.Post(path, since, "of another cluster").Want(t, http.StatusOK, "changes_only", "absent", "modules.0.rpcs.2.id", "3")
	web.Try(path, `{"since": %q, "module": "Mod"}`, first).Want(t, http.StatusBadRequest)
	overGRPC, err := n.Dump(testkit.Context(t), &api.DumpRequest{Since: first})
	if err != nil || !overGRPC.GetChangesOnly() || len(overGRPC.GetModules()) != 1 {
		t.Errorf("got %v, %v", overGRPC, err)
	}

	_, err = n.restore(t, backup, false)
	testkit.Must(t, err)
	web.Post(path, since, last).Want(t, http.StatusOK, "changes_only", "absent", "fingerprint", first, "modules.0.rpcs.2", "absent")
}

func TestLargeJSONRepliesArriveWhole(t *testing.T) {
	t.Parallel()
	n := startGRPCNode(t, node.Config{})
	web := testnode.Endpoint{TB: t, Address: n.node.Address()}
	n.apply(t, bulky(3, 1000))
	web.Post("/v1/registry/dump", "").Want(t, http.StatusOK, "modules.0.rpcs.1001.id", "1002")
	web.Post("/v1/rpcs/search", `{"limit": 1000}`).Want(t, http.StatusOK, "rpcs.999.id", "1000")
}

func TestAWatchTakesNoLargeRequest(t *testing.T) {
	t.Parallel()
	_, err := startGRPCNode(t, node.Config{}).watch(t, strings.Repeat("x", 1<<20)).Recv()
	wantError(t, err, codes.ResourceExhausted, "limit_exceeded")
}
