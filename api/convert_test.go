package api_test

import (
	"reflect"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

// eachField sets one field inside value at a time, and calls test while it is
// set. A conversion that drops, swaps or has never heard of a field then fails.
func eachField(t *testing.T, value reflect.Value, test func()) {
	samples := []any{"é", true, int32(-3), int64(1 << 40), 2.5, []string{"a", "b"}, registry.At(0, 2, 3)}
	for _, sample := range samples {
		if sample := reflect.ValueOf(sample); sample.Kind() == value.Kind() && sample.CanConvert(value.Type()) {
			value.Set(sample.Convert(value.Type()))
			test()
			value.SetZero()
			return
		}
	}
	if value.Kind() != reflect.Struct {
		t.Fatalf("there is no sample of %s", value.Type())
	}
	for i := range value.NumField() {
		eachField(t, value.Field(i), test)
	}
}

func overTheWire[M proto.Message](t *testing.T, sent M) M {
	t.Helper()
	data, err := proto.Marshal(sent)
	if err != nil {
		t.Fatal(err)
	}
	received := sent.ProtoReflect().New().Interface()
	if err := proto.Unmarshal(data, received); err != nil {
		t.Fatal(err)
	}
	return received.(M)
}

func TestDefinitionRoundTrips(t *testing.T) {
	var want registry.Definition
	eachField(t, reflect.ValueOf(&want).Elem(), func() {
		if got := api.ToDefinition(want.Module, overTheWire(t, api.FromDefinition(&want))); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestCallRoundTrips(t *testing.T) {
	var want registry.Call
	eachField(t, reflect.ValueOf(&want).Elem(), func() {
		if got, err := api.ToCall(overTheWire(t, api.FromCall(&want))); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	})
}

func TestManifestRoundTrips(t *testing.T) {
	want := registry.Manifest{Modules: []registry.Module{
		{Name: "A", Range: &registry.Range{Min: 1, Max: 9}, RPCs: []registry.Definition{{Module: "A", ID: 1}, {Module: "A", ID: 2}}},
		{Name: "B", Version: 1, RolledBackFrom: 2, ReservedIDs: []int32{0, -1}, Retire: []string{"Old"}},
		{Name: "C", Range: &registry.Range{}}, // to be refused, not taken for absent
	}}
	got := api.ToManifest(overTheWire(t, &api.ApplyRequest{Modules: api.FromManifest(want)}).GetModules())
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestFromCallLetsTheCallerReuseKinds(t *testing.T) {
	call := &registry.Call{Target: registry.Target{Kinds: []string{"Crate"}}}
	wire := api.FromCall(call)
	call.Target.Kinds[0] = "Car"
	if wire.GetTarget().GetKinds()[0] != "Crate" {
		t.Errorf("got %v", wire)
	}
}

func TestToCallNeedsTwoOrThreeCoordinates(t *testing.T) {
	for want, call := range map[string]*api.Call{
		"sender.player.position has 1 numbers; it needs 2 or 3": {Sender: &api.Sender{Player: &api.Player{Position: []float64{1}}}},
		"target.position has 4 numbers; it needs 2 or 3":        {Target: &api.Target{Position: []float64{1, 2, 3, 4}}},
	} {
		if _, err := api.ToCall(call); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestRegisterRPCRequestNumbersItsFieldsAsDefinitionDoes(t *testing.T) {
	fields := (&api.Definition{}).ProtoReflect().Descriptor().Fields()
	request := (&api.RegisterRPCRequest{}).ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		twin := request.ByName(field.Name())
		if twin != nil && (twin.Number() != field.Number() || twin.Kind() != field.Kind()) {
			t.Errorf("in registry.proto, RegisterRPCRequest must have %s %s = %d", field.Kind(), field.Name(), field.Number())
		}
	}
}
