package limits_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
	"github.com/shardwarden/shardwarden/registry"
)

func TestALargeRequestWaitsForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := limits.NewMemory().Decoded
		first, err := budget.Take(t.Context(), "", math.MaxInt)
		testkit.Must(t, err)
		_, err = budget.Take(t.Context(), "", math.MaxInt)
		testkit.Must(t, err)
		if _, err := budget.Take(t.Context(), "", 1<<20); err == nil || !api.AsError(err).Temporary() {
			t.Errorf("with nothing left: %v", err)
		}
		_, err = budget.Take(t.Context(), "", limits.SmallBytes)
		testkit.Must(t, err)
		time.AfterFunc(time.Second, func() {
			first.Return()
			first.Return()
		})
		_, err = budget.Take(t.Context(), "", math.MaxInt)
		testkit.Must(t, err)
		if more := budget.Share(""); more.Resize(1 << 20) {
			t.Error("a share was returned twice")
		}
	})
}

func TestOneOwnerGetsHalfAndBlocksNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := limits.NewMemory().Bodies
		_, err := budget.Take(t.Context(), "greedy", math.MaxInt)
		testkit.Must(t, err)
		refused := make(chan error)
		go func() {
			_, err := budget.Take(t.Context(), "greedy", 1<<20)
			refused <- err
		}()
		synctest.Wait()
		if other := budget.Share("other"); !other.Resize(1 << 20) {
			t.Error("another owner had to wait")
		}
		if <-refused == nil {
			t.Error("one owner got more than half")
		}
	})
}

func TestSharesThatGrowTogetherAllFinish(t *testing.T) {
	for _, owner := range []string{"", "one"} {
		synctest.Test(t, func(t *testing.T) {
			budget := limits.NewMemory().AnonymousBodies
			var growing sync.WaitGroup
			for range 16 {
				growing.Go(func() {
					share := budget.Share(owner)
					defer share.Return()
					for size := 32 << 10; size <= 4<<20; size *= 2 {
						if err := share.Grow(t.Context(), size); err != nil {
							t.Errorf("owner %q, at %d bytes: %v", owner, size, err)
						}
						time.Sleep(time.Millisecond)
					}
				})
			}
			growing.Wait()
		})
	}
}

func encode(tb testing.TB, message proto.Message) []byte {
	data, err := proto.Marshal(message)
	testkit.Must(tb, err)
	return data
}

func TestTheLargestHonestRequestsPass(t *testing.T) {
	call := &api.Call{Target: &api.Target{Kinds: make([]string, 64), Position: make([]float64, 3)}, Sender: &api.Sender{Player: &api.Player{Position: make([]float64, 3)}}}
	for _, request := range []proto.Message{
		&api.CheckRequest{Calls: slices.Repeat([]*api.Call{call}, registry.MaxCalls)},
		&api.PlayerBatchRequest{Connects: slices.Repeat([]*api.ConnectRequest{{Claim: make([]string, 1024)}}, 16)},
		&api.ApplyRequest{Modules: []*api.Module{{ReservedIds: slices.Repeat([]int32{-1}, 200_000), Rpcs: slices.Repeat([]*api.Definition{{}}, 200_000)}}},
	} {
		data := encode(t, request)
		weight, err := limits.WeighProtobuf(data, request.ProtoReflect().Descriptor())
		if want := limits.Weight(len(data), entriesOf(request.ProtoReflect())); err != nil || weight != want {
			t.Errorf("%T: got %d, %v; want %d", request, weight, err, want)
		}
	}
}

func TestListsAreBoundedByTheirOptions(t *testing.T) {
	const many = 300_000
	for want, request := range map[string]proto.Message{
		fmt.Sprint("calls has more than ", registry.MaxCalls): &api.CheckRequest{Calls: make([]*api.Call, many)},
		"claim has more than 1024":                            &api.ConnectRequest{Claim: make([]string, many)},
		"aliases has more than 262144":                        &api.ConnectRequest{Aliases: make([]string, many)},
		"claim has more than 262144":                          &api.PlayerBatchRequest{Connects: []*api.ConnectRequest{{Claim: make([]string, many)}}},
	} {
		_, err := limits.WeighProtobuf(encode(t, request), request.ProtoReflect().Descriptor())
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func entriesOf(message protoreflect.Message) (entries int) {
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if field.IsList() {
			entries += value.List().Len()
			for i := 0; field.Message() != nil && i < value.List().Len(); i++ {
				entries += entriesOf(value.List().Get(i).Message())
			}
		} else if field.Message() != nil {
			entries += entriesOf(value.Message())
		}
		return true
	})
	return entries
}

// A message that is accepted decodes to no more entries than were counted.
func FuzzWeighProtobuf(f *testing.F) {
	f.Add(encode(f, &api.CheckRequest{Shard: "s", Calls: []*api.Call{{Target: &api.Target{Kinds: []string{"a"}, Position: []float64{1, 2}}}}}))
	f.Add(encode(f, &api.ApplyRequest{Modules: []*api.Module{{ReservedIds: []int32{-1, 300}, Rpcs: []*api.Definition{{Id: 1}}}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, request := range []proto.Message{&api.CheckRequest{}, &api.ApplyRequest{}} {
			weight, err := limits.WeighProtobuf(data, request.ProtoReflect().Descriptor())
			if err == nil && proto.Unmarshal(data, request) == nil && weight < limits.Weight(len(data), entriesOf(request.ProtoReflect())) {
				t.Errorf("%v weighs only %d", request, weight)
			}
		}
	})
}
