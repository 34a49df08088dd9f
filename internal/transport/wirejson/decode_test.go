package wirejson_test

import (
	"errors"
	"math"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
	"github.com/shardwarden/shardwarden/registry"
)

func oneCall(call *api.Call) *api.CheckRequest {
	return &api.CheckRequest{Calls: []*api.Call{call}}
}

func TestDecodeTakesWhatScriptsWrite(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`{"shard":"é"}`)
	if err != nil {
		t.Fatal(err)
	}
	for body, want := range map[string]proto.Message{
		``:                                    &api.DumpRequest{},
		" \r\n":                               &api.DumpRequest{},
		`{"token":"ignored"}`:                 &api.DumpRequest{},
		"\ufeff{\"shard\":\"é\"}\r\n":         &api.ConnectRequest{Shard: "é"},
		utf16:                                 &api.ConnectRequest{Shard: "é"},
		`{"fresh_client":1,"resume":0}`:       &api.ConnectRequest{FreshClient: true},
		`{"fresh_client":"True"}`:             &api.ConnectRequest{FreshClient: true},
		`{"identity":76561198000000001}`:      &api.ConnectRequest{Identity: "76561198000000001"},
		`{"identity":" a:{b}* \ud83d\ude00"}`: &api.ConnectRequest{Identity: " a:{b}* 😀"},

		`{"shard":null,"claim":null,"resume":null}`: &api.ConnectRequest{},
		`{"shard":"","claim":"","resume":""}`:       &api.ConnectRequest{},
		`{"shard":[],"claim":[],"resume":[]}`:       &api.ConnectRequest{},

		`{"id":"7","min_interval_ms":500.0,"max_distance":"2.5"}`: &api.RegisterRPCRequest{Id: 7, MinIntervalMs: 500, MaxDistance: 2.5},
		`{"min":-2147483648,"max":2.147483647e9}`:                 &api.RegisterRangeRequest{Min: math.MinInt32, Max: math.MaxInt32},
		`{"calls":[{"rpc_id":0,"sender":"","target":[]}]}`:        oneCall(&api.Call{}),
		`{"calls":[{"rpc_id":1,"target":{"position":[null,1e999,"NaN"]}}]}`: oneCall(&api.Call{
			RpcId: 1, Target: &api.Target{Position: []float64{math.NaN(), math.Inf(1), math.NaN()}},
		}),
	} {
		got := want.ProtoReflect().New().Interface()
		if err := wirejson.Decode([]byte(body), got); err != nil || !proto.Equal(got, want) {
			t.Errorf("%q: got %v, %v; want %v", body, got, err, want)
		}
	}
}

func wantError(t *testing.T, input string, err error, code, text string) {
	t.Helper()
	if failure, ok := errors.AsType[*api.Error](err); !ok || failure.GetCode() != code || !strings.Contains(failure.GetMessage(), text) {
		t.Errorf("%.100q: got %v, want %s with %q", input, err, code, text)
	}
}

func TestDecodeNamesTheField(t *testing.T) {
	for body, want := range map[string]string{
		`[1]`:                        "the body must be a JSON object",
		`shard=eu-1`:                 "the body is not valid JSON at byte 0",
		`{} {}`:                      "goes on after",
		`{"shard":"a`:                "shard is not valid JSON",
		"{\"shard\":\"\xe9\"}":       "shard is not valid UTF-8",
		"\ufeff{\"shard\":\"\xe9\"}": "shard is not valid UTF-8",
		`{"shard":"\ud83d"}`:         "shard is not valid UTF-8",
		`{"Shard":"a"}`:              "Shard is not a known field; the fields are: shard, calls",
		`{"shard":null,"shard":"b"}`: "shard is given twice",
		`{"shard":true}`:             "shard must be text",
		`{"shard":["a"]}`:            "shard must not be a list",
		`{"shard":[["a"]]}`:          "shard must not be a list",
		`{"token":{"a":1}}`:          "token must be text",
		`{"calls":{"rpc_id":1}}`:     "calls must be a list",
	} {
		wantError(t, body, wirejson.Decode([]byte(body), &api.CheckRequest{}), api.CodeInvalidArgument, want)
	}
}

func TestDecodeLimits(t *testing.T) {
	full := "{}" + strings.Repeat(" ", registry.MaxDocumentBytes-2)
	if err := wirejson.Decode([]byte(full), &api.CheckRequest{}); err != nil {
		t.Error(err)
	}
	wantError(t, full, wirejson.Decode([]byte(full+" "), &api.CheckRequest{}), api.CodeLimitExceeded, "4 MiB")

	for _, field := range []string{"shard", "token", "unknown"} {
		for depth, code := range map[int]string{32: api.CodeInvalidArgument, 33: api.CodeLimitExceeded, 100_000: api.CodeLimitExceeded} {
			body := `{"` + field + `":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
			wantError(t, body, wirejson.Decode([]byte(body), &api.CheckRequest{}), code, field)
		}
	}
}

func TestDecodeQuery(t *testing.T) {
	decode := func(query string, into proto.Message) error {
		values, err := url.ParseQuery(query)
		if err != nil {
			t.Fatal(err)
		}
		return wirejson.DecodeQuery(values, into)
	}
	for query, want := range map[string]proto.Message{
		"id=0":                         &api.GetRPCRequest{},
		"id=-7":                        &api.GetRPCRequest{Id: -7},
		"quick=1":                      &api.ClusterStatusRequest{Quick: true},
		"quick=":                       &api.ClusterStatusRequest{},
		"identity=a%26b+c&connection=": &api.ShouldSendRequest{Identity: "a&b c"},
	} {
		got := want.ProtoReflect().New().Interface()
		if err := decode(query, got); err != nil || !proto.Equal(got, want) {
			t.Errorf("%s: got %v, %v; want %v", query, got, err, want)
		}
	}
	for query, want := range map[string]string{
		"":          "needs id",
		"id=":       "needs id",
		"id=x":      "id must be a whole number",
		"id=1&id=2": "id is given twice",
		"rpc_id=1":  `"rpc_id" is not a known field; the fields are: id`,
	} {
		wantError(t, query, decode(query, &api.GetRPCRequest{}), api.CodeInvalidArgument, want)
	}
}
