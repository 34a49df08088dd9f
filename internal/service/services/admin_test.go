package services

import (
	"slices"
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func TestRevokingANameEndsItsLiveToken(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	for range 2 {
		created, err := node.Admin.CreateToken(t.Context(), &api.CreateTokenRequest{Name: "eu", Role: "Shard", Shard: "eu"})
		testkit.Must(t, err)
		revoked, err := node.Admin.RevokeToken(t.Context(), &api.RevokeTokenRequest{Id: "eu"})
		testkit.Must(t, err)
		if info := revoked.GetInfo(); info.GetId() != created.GetInfo().GetId() || info.GetState() != "revoked" {
			t.Errorf("created %v, and revoked %v", created.GetInfo(), info)
		}
	}
	node.cluster.noLeader.Store(true)
	_, err := node.Admin.RevokeToken(t.Context(), &api.RevokeTokenRequest{Id: "eu"})
	wantCode(t, err, api.CodeUnavailable)
}

func TestRestoreUndoesAPurgeAndADryRunDoesNot(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	file, err := node.Admin.BackupFile(t.Context(), &api.BackupRequest{})
	testkit.Must(t, err)
	_, err = node.Catalog.PurgeModule(t.Context(), &api.PurgeModuleRequest{Module: "Game"})
	testkit.Must(t, err)

	for _, dryRun := range []bool{true, false} {
		reply, err := node.Admin.RestoreFile(t.Context(), &api.RestoreRequest{Data: file, DryRun: dryRun})
		testkit.Must(t, err)
		if !slices.Contains(reply.GetDifferences(), "added Game: rpc Heal, id 1002") {
			t.Errorf("dry run %v: the differences are %q", dryRun, reply.GetDifferences())
		}
		if restored := node.cluster.State().Registry.Definition(healID) != nil; restored == dryRun {
			t.Errorf("dry run %v: restored is %v", dryRun, restored)
		}
	}
}

func TestStaleBackupMustBeAskedFor(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	node.cluster.noLeader.Store(true)
	_, err := node.Admin.BackupFile(t.Context(), &api.BackupRequest{})
	wantCode(t, err, api.CodeUnavailable)
	_, err = node.Admin.BackupFile(t.Context(), &api.BackupRequest{AllowStale: true})
	testkit.Must(t, err)
}

func TestDiagnoseAnswersWhileTheStoreIsDown(t *testing.T) {
	t.Parallel()
	reply, err := startNode(t, storeDown).Admin.Diagnose(t.Context(), &api.DiagnoseRequest{})
	testkit.Must(t, err)
	if reply.GetStoreError() == "" || !reply.GetBusConnected() {
		t.Errorf("got %v", reply)
	}
}
