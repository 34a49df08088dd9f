package load

import (
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// maxLatency is the top of the histograms. A slower request counts as this.
const maxLatency = time.Minute

// Result is what a run measured.
type Result struct {
	Took time.Duration
	// Judged counts the checks of the requests that succeeded; Accepted is part of it.
	Judged, Accepted int
	// Failed counts those of the other requests, and Skipped those that were due at
	// a fixed rate, but found no free caller in time.
	Failed, Skipped int
	FirstFailure    error
	// The latencies are those of requests that succeeded, except FailedP99.
	P50, P99, P999, FailedP99 time.Duration
}

// PerSecond is the rate of judged checks.
func (r Result) PerSecond() float64 { return float64(r.Judged) / r.Took.Seconds() }

// AcceptedShare is the fraction of judged checks that were accepted, from 0 to 1.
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
		judged: hdrhistogram.New(1, maxLatency.Microseconds(), digits), failed: hdrhistogram.New(1, maxLatency.Microseconds(), digits),
		started: time.Now(),
	}
}

// Now is the time since the start.
func (t *Tally) Now() time.Duration { return time.Since(t.started) }

// Add records one request.
func (t *Tally) Add(checks, accepted int, latency time.Duration, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	latencies := t.judged
	if err == nil {
		t.counts.Judged += checks
		t.counts.Accepted += accepted
	} else {
		latencies = t.failed
		if t.counts.Failed == 0 {
			t.counts.FirstFailure = err
		}
		t.counts.Failed += checks
	}
	_ = latencies.RecordValue(min(latency, maxLatency).Microseconds()) // within its range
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
	result.P50 = at(t.judged, 50)
	result.P99 = at(t.judged, 99)
	result.P999 = at(t.judged, 99.9)
	result.FailedP99 = at(t.failed, 99)
	return result
}
