package cluster

import (
	"errors"
	"fmt"
)

// Code classifies an [Error].
type Code string

// The codes.
const (
	// Unavailable may pass. A write that failed so may have taken effect.
	Unavailable Code = "unavailable"
	// Refused will not pass by itself, and changed nothing.
	Refused Code = "refused"
	// NotFound names no member.
	NotFound Code = "not_found"

	// undelivered is certain to have had no effect, so any request may be repeated.
	undelivered Code = "undelivered"
)

// Error is a failure that keeps its code on the way between nodes.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`

	// mismatch marks a node that is there, but does not share the secret.
	mismatch bool
}

func (e *Error) Error() string { return e.Message }

func errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func codeOf(err error) Code {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Code
	}
	return Unavailable
}

// ErrRemoved is why a node fails when it finds that it is a member no longer.
var ErrRemoved = errors.New("this node was removed from the cluster")

var errNotLeader = errorf(undelivered, "no leader; a majority of the voters must be up")
