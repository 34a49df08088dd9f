package raftguard

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"golang.org/x/time/rate"
)

// NewLogger returns a logger for the library that writes to logger. The library logs
// routine events as errors, such as each attempt to reach a node that is down. So
// everything goes to the debug level, except unexpected errors, at a limited rate.
func NewLogger(logger *slog.Logger) hclog.Logger {
	out := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	out.RegisterSink(&logSink{logger, rate.NewLimiter(rate.Every(5*time.Second), 5)})
	return out
}

type logSink struct {
	logger    *slog.Logger
	errorRate *rate.Limiter
}

func (s *logSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	if level < hclog.Debug {
		return
	}
	ours := slog.LevelDebug
	if level >= hclog.Error && hasUnexpectedError(args) && s.errorRate.Allow() {
		ours = slog.LevelError
	}
	s.logger.Log(context.Background(), ours, "raft: "+message, args...)
}

// routineErrors come from the network, an election or a shutdown.
var routineErrors = []error{
	io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, errUnreachable, errDial, context.Canceled,
	raft.ErrTransportShutdown, raft.ErrPipelineShutdown, raft.ErrRaftShutdown, raft.ErrNothingNewToSnapshot,
	raft.ErrLogNotFound, // a snapshot is sent instead
}

// hasUnexpectedError looks at the first error in args.
func hasUnexpectedError(args []any) bool {
	for _, arg := range args {
		if err, ok := arg.(error); ok {
			_, network := errors.AsType[*net.OpError](err)
			return !network && !slices.ContainsFunc(routineErrors, func(routine error) bool { return errors.Is(err, routine) })
		}
	}
	return false
}
