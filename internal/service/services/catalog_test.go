package services

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service/catalog"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func TestRegisterRPCKeepsEveryRule(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	_, err := node.Catalog.RegisterRange(t.Context(), &api.RegisterRangeRequest{Module: "Guns", Min: 2000, Max: 2099})
	testkit.Must(t, err)
	_, err = node.Catalog.RegisterRPC(t.Context(), &api.RegisterRPCRequest{
		Module: "Guns", Name: "Shoot", Id: 2050, Direction: "client_to_server", MinIntervalMs: 100, ToleranceMs: new(int64(30)), MaxDistance: 2.5, Shadow: true,
	})
	testkit.Must(t, err)
	reply, err := node.Catalog.GetRPC(t.Context(), &api.GetRPCRequest{Id: 2050})
	testkit.Must(t, err)
	def := reply.GetRpc()
	if def.GetModule() != "Guns" || def.GetName() != "Shoot" || def.GetMinIntervalMs() != 100 || def.GetToleranceMs() != 30 || def.GetMaxDistance() != 2.5 || !def.GetShadow() {
		t.Errorf("got %v", def)
	}
}

func TestDryRunAndMalformedRequestStayOutOfTheLog(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	before := node.cluster.State().Index
	dryRun, err := node.Catalog.PurgeModule(t.Context(), &api.PurgeModuleRequest{Module: "Game", DryRun: true})
	testkit.Must(t, err)
	if len(dryRun.GetChanges()) == 0 {
		t.Error("the dry run found nothing to change")
	}
	_, err = node.Catalog.RegisterRange(t.Context(), &api.RegisterRangeRequest{Module: "Shop", Min: 20, Max: 10})
	wantCode(t, err, api.CodeInvalidArgument)
	if after := node.cluster.State().Index; after != before {
		t.Errorf("the log went from %d to %d", before, after)
	}
}

func TestWithoutALeaderReadsAreStaleAndWritesFail(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	node.cluster.noLeader.Store(true)
	listing, err := node.Catalog.Dump(t.Context(), &api.DumpRequest{})
	testkit.Must(t, err)
	dump, _ := listing.Build()[0].(*api.DumpResponse)
	if !dump.GetStale() || dump.GetRevision() != 1 {
		t.Errorf("got %v", dump)
	}
	_, err = node.Catalog.AllocateRange(t.Context(), &api.AllocateRangeRequest{Module: "Shop", Size: 10})
	wantCode(t, err, api.CodeUnavailable)
}

func TestWatcherGetsTheRegistryThenChangesUntilTheNodeDrains(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	var updates []string
	err := node.Catalog.WatchRegistry(testkit.Context(t), &api.WatchRegistryRequest{}, func(listing catalog.Listing) error {
		update, _ := listing.Build()[0].(*api.WatchRegistryResponse)
		updates = append(updates, fmt.Sprint(update.GetModules()[0].GetName(), " ", update.GetStartOver()))
		if len(updates) == 2 {
			node.Lifecycle.Drain()
			return nil
		}
		_, err := node.Catalog.RegisterRange(t.Context(), &api.RegisterRangeRequest{Module: "Shop", Min: 2000, Max: 2099})
		return err
	})
	wantCode(t, err, api.CodeUnavailable)
	if want := []string{"Game true", "Shop false"}; !slices.Equal(updates, want) {
		t.Errorf("got %q, want %q", updates, want)
	}
}

func TestSearchFindsAndPages(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	_, err := node.Catalog.Apply(t.Context(), &api.ApplyRequest{Modules: []*api.Module{{
		Name: "Minigame", Range: &api.Range{Min: 2100, Max: 2199}, Rpcs: []*api.Definition{{Name: "Heal", Id: 2100, Direction: "client_to_server"}},
	}}})
	testkit.Must(t, err)

	for request, want := range map[*api.SearchRPCsRequest]string{
		{Query: "GAME.h"}:               "[1002 2100] of 2",
		{Query: "heal mini"}:            "[2100] of 1",
		{Query: "100"}:                  "[1001 1002 1003 1004] of 4",
		{Query: "heal", Module: "Game"}: "[1002] of 1",
		{Offset: 1, Limit: 1}:           "[1002] of 5",
		{Offset: math.MaxInt32}:         "[] of 5",
		{Query: "no such function"}:     "[] of 0",
	} {
		reply, err := node.Catalog.SearchRPCs(t.Context(), request)
		testkit.Must(t, err)
		var ids []int32
		for _, def := range reply.GetRpcs() {
			ids = append(ids, def.GetId())
		}
		if got := fmt.Sprint(ids, " of ", reply.GetTotal()); got != want {
			t.Errorf("%v: got %s, want %s", request, got, want)
		}
	}
	for _, request := range []*api.SearchRPCsRequest{{Offset: -1}, {Limit: -1}, {Limit: 1001}} {
		_, err := node.Catalog.SearchRPCs(t.Context(), request)
		wantCode(t, err, api.CodeInvalidArgument)
	}
}
