// Package neterr tells a server that is not there yet from one that will never do.
package neterr

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
)

// IsUnreachable reports whether err says that a name did not resolve, or that a server
// refused the connection, hung up or did not answer. A malformed address does not count,
// and neither does a refusal by TLS.
func IsUnreachable(err error) bool {
	if _, malformed := errors.AsType[*net.AddrError](err); malformed {
		return false
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		// Package tls reports alerts under other names.
		return slices.Contains([]string{"dial", "read", "write"}, failure.Op)
	}
	// go-redis takes the errors of a handshake out of their net.OpError.
	if _, ok := errors.AsType[*os.SyscallError](err); ok {
		return true
	}
	causes := []error{io.EOF, io.ErrUnexpectedEOF, context.DeadlineExceeded, os.ErrDeadlineExceeded}
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}
