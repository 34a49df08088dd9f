package cluster

import (
	"errors"
	"fmt"

	"github.com/shardwarden/shardwarden/cluster/internal/raftguard"
)

// Code classifies an [Error].
type Code string

// The codes of an [Error].
const (
	// Unavailable is a temporary failure. A write that fails with it may still have
	// taken effect.
	Unavailable Code = "unavailable"
	// Refused means that nothing was changed, and that a retry will not help.
	Refused Code = "refused"
	// NotFound means that no member has the given id.
	NotFound Code = "not_found"

	// undelivered is a temporary failure that had no effect, so any request may be retried.
	undelivered Code = "undelivered"
)

// Error is a failure with a [Code]. It keeps the code when one node passes it to another.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`

	// wrongSecret means that a node answered, but does not share the cluster secret.
	wrongSecret bool
}

func (e *Error) Error() string { return e.Message }

// ErrRemoved is what [Node.Err] returns once the node has learned that it was removed.
var ErrRemoved = errors.New("this node was removed from the cluster")

var (
	errClosed    = errors.New("the node is shutting down")
	errNotLeader = errorf(undelivered, "no leader; a majority of the voters must be up")
)

func errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// codeOf returns Unavailable for anything that is not an [Error], nil included.
func codeOf(err error) Code {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Code
	}
	return Unavailable
}

// fromRaft gives an error of package raftguard its code.
func fromRaft(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, raftguard.ErrNotLeader):
		return errNotLeader
	case errors.Is(err, raftguard.ErrBusy), errors.Is(err, raftguard.ErrTransferTooSoon):
		return errorf(undelivered, "%v", err)
	default:
		return errorf(Unavailable, "%v", err)
	}
}
