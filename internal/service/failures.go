package service

import (
	"context"
	"errors"
	"log/slog"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/cluster"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/service/metrics"
	"github.com/shardwarden/shardwarden/internal/shared/recording"
)

// Failures counts and logs what goes wrong, and gives it the code that a caller sees.
type Failures struct {
	metrics *metrics.Metrics
	logger  *slog.Logger
	limiter *recording.LogLimiter
}

// NewFailures returns the Failures of one node.
func NewFailures(metrics *metrics.Metrics, logger *slog.Logger) *Failures {
	return &Failures{metrics: metrics, logger: logger, limiter: recording.NewLogLimiter()}
}

// Warn logs a failed request, unless too many lines have had that message lately.
func (f *Failures) Warn(message string, err error) {
	if f.limiter.Allow(message) {
		failure := api.AsError(err)
		f.logger.Warn(message, "code", failure.GetCode(), "detail", failure.GetMessage())
	}
}

// StoreError returns an error of the store as the caller sees it. It counts the error
// against operation, unless the request was at fault.
func (f *Failures) StoreError(operation string, err error) error {
	if errors.Is(err, connstate.ErrTooManyMarks) {
		return api.Errorf(api.CodeLimitExceeded, "%v", err)
	}
	if errors.Is(err, connstate.ErrBadCheckpoint) {
		return api.Errorf(api.CodeInvalidArgument, "%v", err)
	}
	f.metrics.StoreErrors.WithLabelValues(operation).Inc()
	return api.Errorf(api.CodeUnavailable, "the store failed: %v", err)
}

// RelayError is [Failures.StoreError] for the relay, some of whose errors have a code
// already. err may be nil.
func (f *Failures) RelayError(operation string, err error) error {
	_, hasCode := errors.AsType[*api.Error](err)
	if err == nil || hasCode || errors.Is(err, context.Canceled) {
		return err
	}
	return f.StoreError(operation, err)
}

// ClusterError keeps the code of an error from package cluster. err may be nil.
func ClusterError(err error) error {
	if known, ok := errors.AsType[*cluster.Error](err); ok {
		return api.Errorf(string(known.Code), "%v", err)
	}
	return err
}
