package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/registry"
)

func largeApply() fsm.Command {
	module := registry.Module{Name: "Large", Range: &registry.Range{Min: 5000, Max: 5999}}
	for id := range int32(400) {
		module.RPCs = append(module.RPCs, registry.Definition{Name: fmt.Sprint("Action", id), ID: 5000 + id, Direction: registry.ClientToServer})
	}
	return fsm.Command{Apply: &fsm.Apply{Manifest: registry.Manifest{Modules: []registry.Module{module}}}}
}

func TestACommandThatChangesNothingTakesNoEntry(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	leader, follower, _ := startThreeNodes(t, noElections)
	allocate := fsm.Command{Allocate: &fsm.Allocate{Module: "Allocated", Size: 10}}
	conflicting := rangeCommand(1)
	conflicting.Apply.Manifest.Modules[0].Name = "Other"
	leader.register(1)
	_, err := leader.Propose(ctx, allocate)
	testkit.Must(t, err)

	for name, command := range map[string]fsm.Command{"range": rangeCommand(1), "allocation": allocate, "conflict": conflicting, "purge": {Purge: "Absent"}} {
		before := leader.raft.Load().LastIndex()
		got, err := follower.Propose(ctx, command)
		testkit.Must(t, err)
		if entries := leader.raft.Load().LastIndex() - before; entries != 0 {
			t.Errorf("%s took %d entries", name, entries)
		}
		data, err := command.Encode()
		testkit.Must(t, err)
		logged, err := leader.replicate(ctx, data)
		testkit.Must(t, err)
		if diff := cmp.Diff(logged, got); diff != "" {
			t.Errorf("%s, through the log and without it:\n%s", name, diff)
		}
	}
}

func TestShardsThatApplyOneNewManifestAtOnceTakeOneEntry(t *testing.T) {
	t.Parallel()
	leader, a, b := startThreeNodes(t, noElections)
	before := leader.raft.Load().LastIndex()
	var shards errgroup.Group
	for i := range 12 {
		shards.Go(func() error {
			result, err := []*testNode{leader, a, b}[i%3].Propose(t.Context(), largeApply())
			if result.Refusal != nil {
				return result.Refusal
			}
			return err
		})
	}
	testkit.Must(t, shards.Wait())
	if entries := leader.raft.Load().LastIndex() - before; entries != 1 {
		t.Errorf("they took %d entries", entries)
	}
}

func TestADeposedLeaderDoesNotCallACommandUnchanged(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	old, a, b := startThreeNodes(t, noElections)
	old.register(1)
	a.until("the write", func() bool { return a.State().Index == old.State().Index })
	for _, n := range []*testNode{old, a, b} {
		n.proxy.Set(rig.Fault{Refuse: true})
	}
	// For all it knows, the others have elected a leader, and purged the module.
	data, err := rangeCommand(1).Encode()
	testkit.Must(t, err)
	if result, err := old.propose(ctx, data); codeOf(err) != undelivered || !old.leading() {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestFewLargeEntriesBringASnapshotAndTheFileShrinks(t *testing.T) {
	t.Parallel()
	leader, away, _ := startThreeNodes(t, noElections)
	away.stop()
	// Only the bytes can now bring a snapshot, or remove an entry.
	config := leader.raft.Load().ReloadableConfig()
	config.SnapshotThreshold = 1000
	config.TrailingLogs = 1000
	testkit.Must(t, leader.raft.Load().ReloadConfig(config))
	large := fsm.Command{Note: &fsm.Note{Action: "test.large", Detail: strings.Repeat("x", 3<<20)}}
	for range 3 {
		_, err := leader.Propose(t.Context(), large)
		testkit.Must(t, err)
	}
	leader.until("raft.db to shrink", func() bool {
		info, err := os.Stat(filepath.Join(leader.nodeConfig.DataDir, "raft.db"))
		return err == nil && info.Size() < 1<<20
	})

	awayReady := away.boot()
	awayReady()
	revision := away.register(1)
	away.until("the leader's state", func() bool {
		return away.State().Registry.Revision() == revision && away.State().Hash == leader.State().Hash
	})
	leader.stop()
	reopened := leader.State().Index
	leader.boot()
	if leader.folder.SnapshotIndex == 0 || leader.folder.LastIndex < reopened {
		t.Errorf("the folder has a snapshot at %d, and entries up to %d of %d", leader.folder.SnapshotIndex, leader.folder.LastIndex, reopened)
	}
}
