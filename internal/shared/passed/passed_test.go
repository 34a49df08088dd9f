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

func TestCutMessageIsRefused(t *testing.T) {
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
