package cluster

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"golang.org/x/time/rate"
)

// raftSink passes on what Raft logs. Nearly all of it is routine, also every
// failed attempt to reach a node that is down, and goes to the debug level.
type raftSink struct {
	logger *slog.Logger
	alarms *rate.Limiter
}

func newRaftLogger(logger *slog.Logger) hclog.Logger {
	out := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	out.RegisterSink(&raftSink{logger, rate.NewLimiter(rate.Every(5*time.Second), 5)})
	return out
}

func (s *raftSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	ours := slog.LevelDebug
	if level >= hclog.Error && alarming(args) && s.alarms.Allow() {
		ours = slog.LevelError
	}
	if level >= hclog.Debug {
		s.logger.Log(context.Background(), ours, "raft: "+message, args...)
	}
}

// alarming looks for an error that neither the network nor an election explains.
func alarming(args []any) bool {
	for _, arg := range args {
		err, ok := arg.(error)
		if !ok {
			continue
		}
		if _, network := errors.AsType[*net.OpError](err); network {
			return false
		}
		for _, routine := range []error{
			io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, errUnreachable, context.Canceled,
			raft.ErrTransportShutdown, raft.ErrPipelineShutdown, raft.ErrRaftShutdown, raft.ErrNothingNewToSnapshot,
			raft.ErrLogNotFound, // a snapshot is sent instead
		} {
			if errors.Is(err, routine) {
				return false
			}
		}
		return codeOf(err) != undelivered
	}
	return false
}
