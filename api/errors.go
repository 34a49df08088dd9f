package api

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/registry"
)

// Error codes. A refused registration has one of the [registry.Code] values.
const (
	CodeInvalidArgument = string(registry.InvalidArgument)
	CodeLimitExceeded   = string(registry.LimitExceeded)
	CodeNotFound        = "not_found"
	CodeUnavailable     = "unavailable"
	// CodeUnauthenticated means no token, or one that is unknown, revoked or expired.
	CodeUnauthenticated = "unauthenticated"
	// CodePermissionDenied means a request that its caller may not make.
	CodePermissionDenied = "permission_denied"
	// CodeSuperseded means that another process has taken over the shard's name.
	CodeSuperseded = "superseded"
)

// A gRPC status travels in headers, which most libraries limit to 8 KiB. These limits on
// its parts leave room for percent and base64 encoding.
const (
	statusSummaryBytes  = 256
	statusMessageBytes  = 2000
	statusConflictBytes = 2600
)

// grpcCodes has the gRPC code of each error code. All others are FailedPrecondition.
var grpcCodes = map[string]codes.Code{
	CodeInvalidArgument:  codes.InvalidArgument,
	CodeLimitExceeded:    codes.ResourceExhausted,
	CodeNotFound:         codes.NotFound,
	CodeUnavailable:      codes.Unavailable,
	CodeUnauthenticated:  codes.Unauthenticated,
	CodePermissionDenied: codes.PermissionDenied,
}

// Errorf returns an error with the given code.
func Errorf(code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	return e.GetCode() + ": " + e.GetMessage()
}

// Temporary reports whether the same request may succeed later or elsewhere.
func (e *Error) Temporary() bool {
	return e.GetCode() == CodeUnavailable
}

// GRPCStatus returns e as a status that carries e as its detail. A long message
// is cut short, and a long list of conflicts ends with a count of the rest.
func (e *Error) GRPCStatus() *status.Status {
	code := cmp.Or(grpcCodes[e.GetCode()], codes.FailedPrecondition)
	plain := status.New(code, shorten(e.Error(), statusSummaryBytes))
	detailed, err := plain.WithDetails(&Error{
		Code: e.GetCode(), Message: shorten(e.GetMessage(), statusMessageBytes), Conflicts: firstConflicts(e.GetConflicts()),
		RetryAfterMs: e.RetryAfterMs,
	})
	if err != nil {
		return plain
	}
	return detailed
}

// shorten also makes text valid UTF-8, without which no detail can be encoded.
func shorten(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.ToValidUTF8(text, "?")
}

func firstConflicts(conflicts []*Conflict) []*Conflict {
	size := 0
	for i, conflict := range conflicts {
		size += proto.Size(conflict)
		if size > statusConflictBytes {
			rest := fmt.Sprintf("and %d more, which the HTTP route lists", len(conflicts)-i)
			return append(conflicts[:i:i], &Conflict{Code: conflict.GetCode(), Message: rest})
		}
	}
	return conflicts
}

// AsError converts any error to an [*Error]. An [*Error], a [*registry.Refusal] or a gRPC
// status keeps its meaning. Anything else, such as a broken connection, is unavailable.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if refusal, ok := errors.AsType[*registry.Refusal](err); ok && len(refusal.Conflicts) > 0 {
		out := Errorf(string(refusal.Conflicts[0].Code), "%v", refusal)
		for _, conflict := range refusal.Conflicts {
			out.Conflicts = append(out.Conflicts, &Conflict{Code: string(conflict.Code), Message: conflict.Message})
		}
		return out
	}
	reply := status.Convert(err)
	for _, detail := range reply.Details() {
		if known, ok := detail.(*Error); ok {
			return known
		}
	}
	// The status comes from gRPC itself, or from a proxy. Unimplemented means an older node.
	code := CodeUnavailable
	switch reply.Code() {
	case codes.InvalidArgument:
		code = CodeInvalidArgument
	case codes.ResourceExhausted:
		code = CodeLimitExceeded
	case codes.Unimplemented:
		code = CodeNotFound
	case codes.Unauthenticated:
		code = CodeUnauthenticated
	case codes.PermissionDenied:
		code = CodePermissionDenied
	default:
	}
	return Errorf(code, "%s", reply.Message())
}
