package load

import (
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const slowest = time.Minute

// Result is what a run measured.
type Result struct {
	Took time.Duration
	// Judged counts the checks of the requests that succeeded; Accepted is part of it.
	Judged, Accepted int
	// Failed counts those of the other requests, and Skipped those that were due at
	// a fixed rate, but found no free caller in time.
	Failed, Skipped int
	FirstFailure    error
	// The latencies are those of requests that succeeded, but for FailedP99.
	P50, P99, P999, FailedP99 time.Duration
}

// PerSecond is the rate of judged checks.
func (r Result) PerSecond() float64 { return float64(r.Judged) / r.Took.Seconds() }

// AcceptedShare is from 0 to 1.
func (r Result) AcceptedShare() float64 { return float64(r.Accepted) / float64(max(r.Judged, 1)) }

// Tally adds up a run. It is safe for concurrent use.
type Tally struct {
	started time.Time

	mu             sync.Mutex
	counts         Result
	judged, failed *hdrhistogram.Histogram // in microseconds
}

// NewTally starts the clock.
func NewTally() *Tally {
	const digits = 3
	return &Tally{
		judged: hdrhistogram.New(1, slowest.Microseconds(), digits), failed: hdrhistogram.New(1, slowest.Microseconds(), digits),
		started: time.Now(),
	}
}

// Now is the time since the start.
func (t *Tally) Now() time.Duration { return time.Since(t.started) }

// Add notes one request.
func (t *Tally) Add(checks, accepted int, latency time.Duration, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	latencies := t.judged
	if err == nil {
		t.counts.Judged, t.counts.Accepted = t.counts.Judged+checks, t.counts.Accepted+accepted
	} else {
		if latencies = t.failed; t.counts.Failed == 0 {
			t.counts.FirstFailure = err
		}
		t.counts.Failed += checks
	}
	_ = latencies.RecordValue(min(latency, slowest).Microseconds()) // within its range
}

func (t *Tally) skip(checks int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Skipped += checks
}

// Result returns the figures so far.
func (t *Tally) Result() Result {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := func(latencies *hdrhistogram.Histogram, percent float64) time.Duration {
		return time.Duration(latencies.ValueAtPercentile(percent)) * time.Microsecond
	}
	result := t.counts
	result.Took = t.Now()
	result.P50, result.P99, result.P999, result.FailedP99 = at(t.judged, 50), at(t.judged, 99), at(t.judged, 99.9), at(t.failed, 99)
	return result
}
