package api_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

// received returns what a gRPC client makes of sent.
func received(t *testing.T, sent *api.Error) *api.Error {
	return api.AsError(status.FromProto(overTheWire(t, sent.GRPCStatus().Proto())).Err())
}

func TestErrorCrossesGRPC(t *testing.T) {
	for code, want := range map[string]codes.Code{
		api.CodeInvalidArgument:       codes.InvalidArgument,
		api.CodeLimitExceeded:         codes.ResourceExhausted,
		api.CodeNotFound:              codes.NotFound,
		api.CodeUnavailable:           codes.Unavailable,
		string(registry.RangeOverlap): codes.FailedPrecondition,
	} {
		sent := &api.Error{Code: code, Message: "é", Conflicts: []*api.Conflict{{Code: code, Message: "one"}}}
		if got := received(t, sent); status.Code(sent) != want || !proto.Equal(got, sent) || got.Temporary() != (want == codes.Unavailable) {
			t.Errorf("%s went as %s and came as %v", code, status.Code(sent), got)
		}
	}
}

// Without its detail, a conflict would look like a reason to retry.
func TestErrorKeepsItsCodeDespiteInvalidUTF8(t *testing.T) {
	if got := received(t, api.Errorf("id_taken", "a\xffb")); got.GetCode() != "id_taken" || got.GetMessage() != "a?b" {
		t.Errorf("got %v", got)
	}
}

func TestLongRefusalFitsGRPCHeaders(t *testing.T) {
	for _, message := range []string{"short", strings.Repeat("é", 500)} {
		sent := api.AsError(&registry.Refusal{Conflicts: slices.Repeat([]registry.Conflict{{Code: registry.IDTaken, Message: message}}, 1000)})
		wire := sent.GRPCStatus()
		const otherHeaders = 400
		if size := otherHeaders + 3*len(wire.Message()) + base64.RawStdEncoding.EncodedLen(proto.Size(wire.Proto())); size > 8<<10 {
			t.Errorf("the headers may take %d bytes", size)
		}
		listed := received(t, sent).GetConflicts()
		shown := len(listed) - 1
		if shown < 1 || listed[0].GetMessage() != message || !strings.HasPrefix(listed[shown].GetMessage(), fmt.Sprintf("and %d more", 1000-shown)) {
			t.Errorf("got %v", listed)
		}
		if sent.GetConflicts()[shown].GetMessage() != message {
			t.Error("making the status changed the error")
		}
	}
}

func TestAsError(t *testing.T) {
	refusal := &registry.Refusal{Conflicts: []registry.Conflict{{Code: registry.NoRange, Message: "a"}, {Code: registry.IDTaken, Message: "b"}}}
	for err, want := range map[error]*api.Error{
		fmt.Errorf("wrapped: %w", api.Errorf("not_found", "n%d", 4)): {Code: "not_found", Message: "n4"},
		fmt.Errorf("wrapped: %w", refusal): {
			Code: "no_range", Message: "a; b", Conflicts: []*api.Conflict{{Code: "no_range", Message: "a"}, {Code: "id_taken", Message: "b"}},
		},
		errors.New("100% broken"):                       {Code: "unavailable", Message: "100% broken"},
		context.DeadlineExceeded:                        {Code: "unavailable", Message: "context deadline exceeded"},
		status.Error(codes.InvalidArgument, "bad"):      {Code: "invalid_argument", Message: "bad"},
		status.Error(codes.ResourceExhausted, "big"):    {Code: "limit_exceeded", Message: "big"},
		status.Error(codes.Unimplemented, "older node"): {Code: "not_found", Message: "older node"},
	} {
		if got := api.AsError(err); !proto.Equal(got, want) {
			t.Errorf("%v: got %v, want %v", err, got, want)
		}
	}
}
