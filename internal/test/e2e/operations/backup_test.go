package operations

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/registry"
)

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	nodes := testkit.Cluster(t, 2, flagsFor(testkit.Redis(t))...)
	follower := testkit.Except(nodes, testkit.Leader(t, nodes))[0]
	file := filepath.Join(t.TempDir(), "registry.backup")
	server := "--server=" + follower.Address()
	wantWriteOnAll(t, nodes, 1)
	saved := fingerprint(t, follower)
	described := succeeds(t, "backup", file, server)
	contains(t, described, "checksum correct", "10 modules and 1 definition", saved, status(t, follower).GetClusterId(), "Leaves out")
	equal(t, "backup inspect", succeeds(t, "backup", "inspect", file), described)

	wantWriteOnAll(t, nodes, 2)
	later := fingerprint(t, follower)
	contains(t, succeeds(t, "restore", file, "--dry-run", server), "removed M2: rpc Use", "0 added, 2 removed, 0 changed")
	t.Run("bad files", func(t *testing.T) { refusesBadFiles(t, follower, read(t, file)) })
	equal(t, "the registry after a dry run and bad files", fingerprint(t, follower), later)

	shard := newClient(t, follower)
	revision := shard.Revision()
	equal(t, "the call before the restore", shard.Check(t.Context(), callOf(2, "p1")).Accepted, true)
	contains(t, succeeds(t, "restore", file, server), "Restored", fmt.Sprint("revision ", revision+1))
	for _, node := range nodes {
		equal(t, "the registry of "+node.ID, fingerprint(t, node), saved)
	}
	awaitCopy := func(module int, want bool) {
		testkit.Eventually(t, func() error {
			if _, registered := shard.Definition(rpcOf(module)); registered != want {
				return fmt.Errorf("the client has module %d: %v", module, registered)
			}
			return nil
		})
	}
	awaitCopy(2, false)
	equal(t, "the call after the restore", shard.Check(t.Context(), callOf(2, "p2")).Reason, registry.Unregistered)
	register(t, follower, 3)
	awaitCopy(3, true)

	t.Run("into a new cluster", func(t *testing.T) {
		fresh := testkit.Node(t, "fresh")
		succeeds(t, "restore", file, "--server", fresh.Address())
		fresh.Kill()
		up(t, fresh)
		equal(t, "the registry", fingerprint(t, fresh), saved)
		awaitMembers(t, fresh)
	})

	t.Run("without a quorum", func(t *testing.T) {
		want := fingerprint(t, follower)
		older := read(t, file)
		testkit.Except(nodes, follower)[0].Kill()
		refused(t, []string{"backup", file, server}, "cannot reach the leader", "stale")
		if !bytes.Equal(read(t, file), older) {
			t.Error("a failed backup changed the older file")
		}
		contains(t, succeeds(t, "backup", file, "--allow-stale", server), want)
	})
}

func refusesBadFiles(t *testing.T, node *rig.Node, good []byte) {
	newer := bytes.Replace(good[:len(good)-sha256.Size], []byte("backup 1\n"), []byte("backup 200\n"), 1)
	sum := sha256.Sum256(newer)
	for _, test := range []struct {
		content []byte
		says    string
	}{
		{good[:len(good)-1], "cut short or altered"},
		{good[:25], "cut short or altered"},
		{flipMiddle(slices.Clone(good)), "cut short or altered"},
		{nil, "not a Shardwarden backup"},
		{append(newer, sum[:]...), "newer version"},
	} {
		file := filepath.Join(t.TempDir(), "bad.backup")
		write(t, file, test.content)
		refused(t, []string{"backup", "inspect", file}, file, test.says)
		refused(t, []string{"restore", file, "--server", node.Address()}, file, test.says)
		_, err := post(t, node, "/v1/restore", string(test.content))
		equal(t, "the code over HTTP", api.AsError(err).GetCode(), api.CodeInvalidArgument)
		contains(t, api.AsError(err).GetMessage(), test.says)
	}
}
