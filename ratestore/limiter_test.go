package ratestore_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/shardwarden/shardwarden/ratestore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// slowStore is the real in-memory rule behind a delay that a test controls.
// The lane of an attempt is 1 if its target is "far".
type slowStore struct {
	// delay is the time from deciding to answering, by lane.
	delay [2]time.Duration
	err   error

	mu         sync.Mutex
	started    time.Time
	identities map[string]*ratestore.Intervals
	batches    []int
}

func newLimiter(delay time.Duration) (*ratestore.Limiter, *slowStore) {
	store := &slowStore{delay: [2]time.Duration{delay}, started: time.Now(), identities: map[string]*ratestore.Intervals{}}
	return ratestore.NewLimiter(store, ratestore.Config{}), store
}

func (*slowStore) Lane(attempt *ratestore.Attempt) int { return strings.Count(attempt.Target, "far") }

func (s *slowStore) Open(_ context.Context, attempts []ratestore.Attempt, results []ratestore.Result) {
	defer time.Sleep(s.delay[s.Lane(&attempts[0])])
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batches = append(s.batches, len(attempts))
	for i := range attempts {
		subject := ratestore.Subject(attempts[i].Shard, attempts[i].Identity)
		if s.identities[subject] == nil {
			s.identities[subject] = &ratestore.Intervals{}
		}
		results[i], _ = s.identities[subject].Try(time.Since(s.started), &attempts[i])
		if s.err != nil {
			results[i] = ratestore.Result{Err: s.err}
		}
	}
}

func (s *slowStore) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.identities)
}

func (s *slowStore) trips() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.batches)
}

func calls(identities ...string) (attempts []ratestore.Attempt) {
	for _, identity := range identities {
		attempts = append(attempts, ratestore.Attempt{Identity: identity, RPCID: 1, Interval: time.Minute})
	}
	return attempts
}

func outcomes(results []ratestore.Result) string {
	var letters []byte
	for _, result := range results {
		letters = append(letters, "FALT"[result.Outcome])
	}
	return string(letters)
}

// callInOrder has each caller reach the queue before the next starts.
func callInOrder(count int, call func(i int)) (wait func()) {
	var callers sync.WaitGroup
	for i := range count {
		callers.Go(func() { call(i) })
		synctest.Wait()
	}
	return callers.Wait
}

func TestLoneCallLeavesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, store := newLimiter(time.Millisecond)
		var size int
		var took time.Duration
		limiter := ratestore.NewLimiter(store, ratestore.Config{OnBatch: func(n int, d time.Duration) { size, took = n, d }})
		got := outcomes(limiter.Check(t.Context(), calls("a", "b", "a")))
		if got != "AAL" || time.Since(store.started) != time.Millisecond || size != 3 || took != time.Millisecond {
			t.Errorf("got %s after %v; OnBatch heard of %d in %v", got, time.Since(store.started), size, took)
		}
	})
}

func TestWaitingCallersShareBoundedBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, store := newLimiter(time.Millisecond)
		callInOrder(302, func(i int) {
			attempts := calls(strconv.Itoa(i), strconv.Itoa(i))
			attempts[0].Interval = time.Duration(i+1) * time.Second
			results := limiter.Check(t.Context(), attempts)
			if outcomes(results) != "AL" || results[1].RetryAfter != attempts[0].Interval {
				t.Errorf("caller %d got %+v", i, results)
			}
		})()
		if trips := store.trips(); !slices.Equal(trips, []int{2, 2, 256, 256, 88}) {
			t.Errorf("the batches are %v", trips)
		}
	})
}

func TestExactlyOneOfManyIsAccepted(t *testing.T) {
	first, store := newLimiter(0)
	// Two nodes must not give the same id to calls that have none.
	limiters := []*ratestore.Limiter{first, ratestore.NewLimiter(store, ratestore.Config{})}
	synctest.Test(t, func(t *testing.T) {
		store.started = time.Now()
		var accepted, limited atomic.Int64
		var callers sync.WaitGroup
		for i := range 100 {
			callers.Go(func() {
				got := outcomes(limiters[i%2].Check(t.Context(), calls("a", "a")))
				accepted.Add(int64(strings.Count(got, "A")))
				limited.Add(int64(strings.Count(got, "L")))
			})
		}
		callers.Wait()
		if accepted.Load() != 1 || limited.Load() != 199 {
			t.Errorf("%d were accepted and %d limited", accepted.Load(), limited.Load())
		}
	})
}

func TestCallThatTimedOutInTheQueueIsNeverSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, store := newLimiter(time.Minute)
		callInOrder(5, func(i int) {
			result := limiter.Check(t.Context(), calls(strconv.Itoa(i)))[0]
			if result.Outcome != ratestore.Failed || result.Err.Error() != "no answer within 1s" || time.Since(store.started) != time.Second {
				t.Errorf("caller %d got %+v after %v", i, result, time.Since(store.started))
			}
		})()
		time.Sleep(time.Minute)
		synctest.Wait()
		if trips := store.trips(); !slices.Equal(trips, []int{1, 1}) {
			t.Errorf("the batches are %v", trips)
		}
		store.delay[0] = 0
		if got := outcomes(limiter.Check(t.Context(), calls("4"))); got != "A" {
			t.Errorf("afterwards got %s", got)
		}
	})
}

// A freezer stands in for a SIGSTOP just after a call has come in.
type freezer struct {
	*slowStore
	once sync.Once
}

func (f *freezer) Lane(*ratestore.Attempt) int {
	f.once.Do(func() { time.Sleep(1100 * time.Millisecond) })
	return 0
}

func TestTimeSpentFrozenIsNotBlamedOnTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, store := newLimiter(time.Millisecond)
		limiter := ratestore.NewLimiter(&freezer{slowStore: store}, ratestore.Config{})
		if got := outcomes(limiter.Check(t.Context(), calls("a", "a", "b"))); got != "ALA" {
			t.Errorf("got %s", got)
		}
	})
}

func TestCancelledCallerGetsTheCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, store := newLimiter(time.Minute)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Millisecond, cancel)
		if result := limiter.Check(ctx, calls("a"))[0]; !errors.Is(result.Err, context.Canceled) || time.Since(store.started) != time.Millisecond {
			t.Errorf("got %+v after %v", result, time.Since(store.started))
		}
		time.Sleep(time.Hour)
	})
}

func TestSlowLaneFailsOnlyItsShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, store := newLimiter(time.Minute)
		wait := callInOrder(3, func(i int) {
			attempts := calls("slow", strconv.Itoa(i), "slow", strconv.Itoa(i))
			attempts[1].Target, attempts[3].Target = "far", "far"
			if got := outcomes(limiter.Check(t.Context(), attempts)); got != "FAFL" {
				t.Errorf("caller %d got %s", i, got)
			}
		})
		quick := calls("quick")
		quick[0].Target = "far"
		if got := outcomes(limiter.Check(t.Context(), quick)); got != "A" || time.Since(store.started) != 0 {
			t.Errorf("the other lane answers %s after %v", got, time.Since(store.started))
		}
		wait()
		time.Sleep(time.Hour)
	})
}

func TestStoreErrorReachesTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, store := newLimiter(0)
		store.err = errors.New("out of memory")
		if result := limiter.Check(t.Context(), calls("a"))[0]; result.Outcome != ratestore.Failed || !errors.Is(result.Err, store.err) {
			t.Errorf("got %+v", result)
		}
	})
}
