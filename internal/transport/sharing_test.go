package transport

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/service/catalog"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
	"github.com/shardwarden/shardwarden/registry"
)

// fixedReplica has a registry that is too large to be listed without a reservation.
type fixedReplica struct {
	catalog.Cluster
	state *fsm.State
}

func (r fixedReplica) State() *fsm.State          { return r.state }
func (fixedReplica) CatchUp(context.Context) bool { return true }

func largeListing(t *testing.T, request *api.DumpRequest) catalog.Listing {
	module := registry.Module{Name: "M"}
	for id := range int32(30_000) {
		module.ReservedIDs = append(module.ReservedIDs, math.MaxInt32-id)
	}
	view, err := registry.Load(registry.Manifest{Modules: []registry.Module{module}}, 1)
	if err != nil {
		t.Fatal(err)
	}
	config := catalog.Config{Cluster: fixedReplica{state: &fsm.State{Registry: view}}, Lifecycle: service.NewLifecycle("n1")}
	listing, err := catalog.New(config).Dump(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return listing
}

func TestRequestsShareAListingUntilTheLastReleasesIt(t *testing.T) {
	listing := largeListing(t, &api.DumpRequest{Since: "unknown"})
	synctest.Test(t, func(t *testing.T) {
		a := &API{Config: Config{Memory: limits.NewMemory()}, shared: sharedReplies{byKey: map[sharedKey]*sharedReply{}}}
		dump := func(token string, encoding Encoding) (reply Reply, _ error) {
			ctx := access.With(t.Context(), access.Caller{Token: &fsm.Token{Hash: token}})
			err := a.share(ctx, listing, encoding, &reply)
			return reply, err
		}
		greedy, _ := a.Memory.Replies.Take(t.Context(), "greedy", math.MaxInt)
		if _, err := dump("greedy", JSON); err == nil || !api.AsError(err).Temporary() {
			t.Errorf("a token without room got %v", err)
		}
		first, _ := dump("honest", JSON)
		time.Sleep(time.Minute)
		second, _ := dump("greedy", JSON)
		other, _ := dump("other", Protobuf)
		if &first.Encoded[0][0] != &second.Encoded[0][0] || &first.Encoded[0][0] == &other.Encoded[0][0] {
			t.Error("exactly the replies in JSON must be shared")
		}

		for _, reply := range []*Reply{&first, &first, &second, &other} {
			reply.Release()
		}
		greedy.Return()
		time.Sleep(keepShared)
		synctest.Wait()
		for range 2 {
			if half := a.Memory.Replies.Share(""); !half.Resize(math.MaxInt) || len(a.shared.byKey) > 0 {
				t.Fatal("memory is still held")
			}
		}
	})
}
