package grpcapi_test

import (
	"fmt"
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

func (d door) watch(t *testing.T, fingerprint string) watch {
	t.Helper()
	stream, err := d.WatchRegistry(testkit.Context(t), &api.WatchRegistryRequest{Fingerprint: fingerprint})
	testkit.Must(t, err)
	return watch{stream}
}

func (w watch) next(t *testing.T) (u update) {
	t.Helper()
	for more := true; more; u.parts++ {
		part, err := w.Recv()
		testkit.Must(t, err)
		if part.GetStartOver() {
			u.startOver, u.ids = true, nil
		}
		for _, module := range part.GetModules() {
			for _, def := range module.GetRpcs() {
				u.ids = append(u.ids, def.GetId())
			}
		}
		u.revision, u.fingerprint, more = part.GetRevision(), part.GetFingerprint(), part.GetMore()
	}
	return u
}

func (w watch) want(t *testing.T, revision uint64, startOver bool, ids ...int32) (fingerprint string) {
	t.Helper()
	u := w.next(t)
	if slices.Sort(u.ids); u.revision != revision || u.startOver != startOver || !slices.Equal(u.ids, ids) {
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
	d := open(t, node.Config{})
	live := d.watch(t, "")
	first, backup := live.want(t, 1, true, ping, loot), d.backup(t)
	d.apply(t, bulky(3, 1))
	live.want(t, 2, false, 3)
	d.apply(t, bulky(3, 2))
	last := live.want(t, 3, false, 4)

	d.watch(t, first).want(t, 3, false, 3, 4)
	d.watch(t, last).want(t, 3, false)
	d.watch(t, "of another cluster").want(t, 3, true, ping, loot, 3, 4)

	_, err := d.restore(t, backup, false)
	testkit.Must(t, err)
	if restored := live.want(t, 4, true, ping, loot); restored != first {
		t.Errorf("the fingerprint is %s after the restore, want %s", restored, first)
	}
	d.watch(t, last).want(t, 4, true, ping, loot)
}

func TestWatchHearsOfNewMembers(t *testing.T) {
	t.Parallel()
	store := connstate.NewMemory(connstate.Config{})
	d := open(t, node.Config{SharedStore: store})
	live := d.watch(t, "")
	live.want(t, 1, true, ping, loot)
	testnode.Start(t, node.Config{ID: "n2", SharedStore: store, Join: []string{d.node.Address()}})
	live.want(t, 1, false)
}

func TestLargeRegistryTravelsInParts(t *testing.T) {
	t.Parallel()
	d := open(t, node.Config{})
	d.apply(t, bulky(3, 2100))
	d.apply(t, bulky(2103, 2100))
	if u := d.watch(t, "").next(t); len(u.ids) != 4202 || u.parts < 3 || u.revision != 3 {
		t.Errorf("%d definitions in %d parts at revision %d", len(u.ids), u.parts, u.revision)
	}
}

func TestRestoreTakesAFileInParts(t *testing.T) {
	t.Parallel()
	d := open(t, node.Config{})
	parts := slices.Collect(slices.Chunk(slices.Concat(d.backup(t)...), 50))
	d.apply(t, bulky(3, 1))
	_, err := d.restore(t, parts[:len(parts)-1], false)
	wantError(t, err, codes.InvalidArgument, "invalid_argument")
	if reply, err := d.restore(t, parts, true); reply.GetRemoved() != 1 {
		t.Errorf("a dry run: %v, %v", reply, err)
	}
	d.watch(t, "").want(t, 2, true, ping, loot, 3)
}
