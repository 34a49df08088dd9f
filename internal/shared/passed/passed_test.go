package passed_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/passed"
)

var samples = []passed.Call{
	{RPCID: 1, Identity: "p1", Target: "crate", CallID: "eu/1"},
	{},
	{RPCID: 2, Identity: "p1", Method: "Open"},
	{RPCID: math.MinInt32, Identity: strings.Repeat("玩", 85), CallID: strings.Repeat("c", 128), Method: strings.Repeat("m", 128)},
	{RPCID: math.MaxInt32, Target: strings.Repeat("t", 127)},
}

func written() (wire []byte) {
	for _, call := range samples {
		wire = passed.Append(wire, &call)
	}
	return wire
}

func byGeneratedCode(wire []byte) (calls []passed.Call, _ error) {
	var message api.PassedCalls
	err := proto.Unmarshal(wire, &message)
	for _, call := range message.GetCalls() {
		calls = append(calls, passed.Call{RPCID: call.GetRpcId(), Identity: call.GetIdentity(), Target: call.GetTargetId(), CallID: call.GetCallId(), Method: call.GetMethod()})
	}
	return calls, err
}

func TestGeneratedCodeReadsWhatIsWritten(t *testing.T) {
	if calls, err := byGeneratedCode(written()); err != nil || !slices.Equal(calls, samples) {
		t.Errorf("got %+v, %v", calls, err)
	}
}

func TestTruncatedMessageIsRefused(t *testing.T) {
	wire := passed.Append(nil, &samples[3])
	for size := 1; size < len(wire); size++ {
		if _, err := passed.Count(wire[:size]); err == nil || passed.Each(wire[:size], func(passed.Call) {}) == nil {
			t.Errorf("%d bytes are read", size)
		}
	}
}

func FuzzReadsAsGeneratedCodeDoes(f *testing.F) {
	f.Add(written())
	f.Add([]byte("\x0a\x0c\x12\x01a\x12\x01b\x2d1234\x08"))
	f.Add([]byte("\x10\x05\x0a\x09\x10\x01\x2d1234\x08\x07\x1a\x00"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		var calls []passed.Call
		count, countErr := passed.Count(wire)
		err := passed.Each(wire, func(call passed.Call) { calls = append(calls, call) })
		if err == nil && (countErr != nil || count != len(calls)) {
			t.Fatalf("%d calls are counted as %d, %v", len(calls), count, countErr)
		}
		if wanted, wantedErr := byGeneratedCode(wire); wantedErr == nil && (err != nil || !slices.Equal(calls, wanted)) {
			t.Fatalf("got %+v, %v; want %+v", calls, err, wanted)
		}
	})
}

// The benchmarks take a full frame of typical calls, by hand and by generated code.
const frameCalls = 256

var typical = passed.Call{RPCID: 24176001, Identity: "76561198000000001", Target: "crate-7", CallID: "ABCDEFGHIJKLM1f4k"}

func BenchmarkEncodeFrame(b *testing.B) {
	b.Run("by hand", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			wire := make([]byte, 0, 2048)
			for range frameCalls {
				wire = passed.Append(wire, &typical)
			}
		}
	})
	b.Run("generated", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			var message api.PassedCalls
			for range frameCalls {
				// A call id that the client makes up would have to be allocated.
				id := strings.Clone(typical.CallID)
				message.Calls = append(message.Calls, &api.PassedCall{RpcId: typical.RPCID, Identity: typical.Identity, TargetId: typical.Target, CallId: id})
			}
			if _, err := proto.Marshal(&message); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkDecodeFrame(b *testing.B) {
	wire := slices.Repeat(passed.Append(nil, &typical), frameCalls)
	for name, decode := range map[string]func() error{
		"by hand": func() error {
			if _, err := passed.Count(wire); err != nil {
				return err
			}
			return passed.Each(wire, func(passed.Call) {})
		},
		"generated": func() error { return proto.Unmarshal(wire, &api.PassedCalls{}) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := decode(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
