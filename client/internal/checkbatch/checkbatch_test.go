package checkbatch

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/failover"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

const manifest = `{"modules": [{"name": "Mod", "range": {"min": 1, "max": 9},
	"rpcs": [{"name": "Loot", "id": 1, "direction": "client_to_server", "min_interval_ms": 3600000}]}]}`

// A fixture is a Batcher that reaches a real node through a proxy.
type fixture struct {
	*Batcher
	t       *testing.T
	address string
	proxy   *rig.Proxy
	stop    func()
}

// newFixture returns a Batcher that is not running yet.
func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, address: testnode.Start(t, node.Config{}).Address()}
	testnode.Post(t, f.address, "/v1/registry/apply", manifest).Want(t, http.StatusOK)
	f.proxy = testkit.Proxy(t, testnode.GRPCAddress(t, f.address))
	pool := failover.NewPool(t.Context(), failover.Config{GRPCServers: []string{f.proxy.Address()}, Timeout: time.Minute, NodeTimeout: time.Minute})
	t.Cleanup(pool.Close)
	f.Batcher = New(pool, "eu")
	return f
}

func (f *fixture) run() {
	life, end := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	running.Go(func() { f.Run(life) })
	f.stop = func() {
		end()
		running.Wait()
	}
	f.t.Cleanup(f.stop)
}

// runStalled opens the stream, with an accepted call of "limited", and then holds all replies.
func (f *fixture) runStalled() {
	f.run()
	f.expect(f.start(f.t.Context(), "limited"), "accepted")
	f.proxy.Set(rig.Fault{HoldReplies: true})
}

// start queues a call for each identity. The channel gets the first call's reason, or the error.
func (f *fixture) start(ctx context.Context, identities ...string) <-chan string {
	var calls []*registry.Call
	for _, identity := range identities {
		calls = append(calls, &registry.Call{RPCID: 1, Sender: registry.Sender{Identity: identity}})
	}
	query := f.Start(ctx, calls, false)
	result := make(chan string, 1)
	go func() {
		reason := "accepted"
		attempts, err := f.Wait(ctx, &query, calls, func(i int, verdict *api.Verdict) {
			if i == 0 {
				reason = verdict.GetReason()
			}
		})
		if err != nil {
			reason = fmt.Sprintf("after %d attempts: %v", attempts, err)
		}
		result <- reason
	}()
	return result
}

func (f *fixture) expect(result <-chan string, want string) {
	f.t.Helper()
	if got := <-result; !strings.Contains(got, want) {
		f.t.Fatalf("got %q, want %q", got, want)
	}
}

func (f *fixture) awaitCounts(queued, inFlight int) {
	f.t.Helper()
	testkit.Eventually(f.t, func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.queued != queued || f.inFlight != inFlight {
			return fmt.Errorf("%d calls are queued and %d in flight, want %d and %d", f.queued, f.inFlight, queued, inFlight)
		}
		return nil
	})
}

func TestQueuedCallsShareABatchAndACancelledOneIsLeftOut(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	short, cancel := context.WithCancel(t.Context())
	defer cancel()
	var stayers, leavers []<-chan string
	for _, identity := range []string{"leaver0", "twice", "twice", "leaver1", "leaver2", "once", "twice", "leaver3"} {
		if strings.HasPrefix(identity, "leaver") {
			leavers = append(leavers, f.start(short, identity))
		} else {
			stayers = append(stayers, f.start(t.Context(), identity))
		}
	}
	cancel()
	for _, result := range leavers {
		f.expect(result, "after 0 attempts")
	}

	f.run()
	for i, want := range []string{"accepted", "rate_limited", "accepted", "rate_limited"} {
		f.expect(stayers[i], want)
	}
	if batches := testnode.Metric(t, f.address, "requests_total", `operation="CheckStream"`); batches != 1 {
		t.Errorf("the calls took %v batches", batches)
	}
	for i := range leavers {
		f.expect(f.start(t.Context(), fmt.Sprint("leaver", i)), "accepted") // so it had opened no interval
	}
}

func TestACallerWhoCancelsInFlightIsToldOfTheAttempt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.runStalled()
	ctx, cancel := context.WithCancel(t.Context())
	result := f.start(ctx, "p")
	f.awaitCounts(0, 1)
	cancel()
	f.expect(result, "after 1 attempts")
}

func TestNoCallWaitsForTheReplyToAnother(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.runStalled()
	var results []<-chan string
	for i := range 2 * (eagerSenders + lazySenders) {
		results = append(results, f.start(t.Context(), fmt.Sprint("p", i)))
		f.awaitCounts(0, i+1)
	}
	f.proxy.Set(rig.Fault{})
	for _, result := range results {
		f.expect(result, "accepted")
	}
}

func TestCallsInFlightAndQueuedAreBoundedAndStoppingFailsThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.runStalled()
	full := slices.Repeat([]string{"limited"}, MaxCalls)
	var results []<-chan string
	for len(results)*MaxCalls < maxInFlight {
		results = append(results, f.start(t.Context(), full...))
		f.awaitCounts(0, len(results)*MaxCalls)
	}
	// Beyond that, only the lazy senders take a batch each.
	const mostInFlight = maxInFlight + lazySenders*maxBatchCalls
	for len(results)*MaxCalls <= mostInFlight+maxQueued {
		results = append(results, f.start(t.Context(), full...))
	}
	f.mu.Lock()
	queued, inFlight := f.queued, f.inFlight
	f.mu.Unlock()
	if queued > maxQueued || inFlight > mostInFlight {
		t.Errorf("%d calls are queued and %d in flight", queued, inFlight)
	}

	f.stop()
	turnedAway := 0
	for _, result := range results {
		got := <-result
		if !strings.Contains(got, "unavailable") {
			t.Fatalf("got %q", got)
		}
		if strings.Contains(got, "waiting already") {
			turnedAway++
		}
	}
	if turnedAway == 0 {
		t.Error("no call was turned away")
	}
	f.expect(f.start(t.Context(), "late"), "closed")
}

func TestAttemptsBeforeARefusalAreCounted(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{}).Address()
	for lostReplies := range 2 {
		attempt := 0
		loseThenRefuse := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, _ ...grpc.CallOption) error {
			attempt++
			if attempt > lostReplies {
				return api.Errorf(api.CodePermissionDenied, "the token is revoked")
			}
			testkit.Must(t, invoke(ctx, method, request, reply, conn))
			return api.Errorf(api.CodeUnavailable, "the reply is lost")
		}
		pool := failover.NewPool(t.Context(), failover.Config{
			GRPCServers: []string{testnode.GRPCAddress(t, address)}, Timeout: time.Minute, NodeTimeout: time.Minute,
			DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(loseThenRefuse)},
		})
		t.Cleanup(pool.Close)
		batcher := New(pool, "eu")
		calls := []*registry.Call{{RPCID: 1, Sender: registry.Sender{Identity: "p"}}}
		query := batcher.Start(t.Context(), calls, true)
		attempts, err := batcher.Wait(t.Context(), &query, calls, func(int, *api.Verdict) {})
		if attempts != lostReplies || api.AsError(err).GetCode() != api.CodePermissionDenied {
			t.Errorf("after %d lost replies: %d attempts, and %v", lostReplies, attempts, err)
		}
	}
}

// An overRateStream ends as a stream does whose token is over its rate when it opens.
type overRateStream struct{ grpc.ClientStream }

func (overRateStream) SendMsg(any) error { return nil }

func (overRateStream) RecvMsg(any) error {
	overRate := api.Errorf(api.CodeUnavailable, "too many requests")
	overRate.RetryAfterMs = new(int64(1))
	return overRate.GRPCStatus().Err()
}

func TestAStreamThatIsRefusedForItsRateIsReopenedOnTheSameLink(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var opened atomic.Int32
	refuseFirst := func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
		if opened.Add(1) == 1 {
			return overRateStream{}, nil
		}
		return open(ctx, desc, conn, method, options...)
	}
	pool := failover.NewPool(t.Context(), failover.Config{
		GRPCServers: []string{f.proxy.Address()}, Timeout: time.Minute, NodeTimeout: time.Minute,
		DialOptions: []grpc.DialOption{grpc.WithStreamInterceptor(refuseFirst)},
	})
	t.Cleanup(pool.Close)
	f.Batcher = New(pool, "eu")
	f.run()

	before, err := pool.Pick(t.Context())
	testkit.Must(t, err)
	f.expect(f.start(t.Context(), "p"), "accepted")
	after, err := pool.Pick(t.Context())
	testkit.Must(t, err)
	if after != before || opened.Load() != 2 {
		t.Errorf("opened %d streams, and kept the link: %t", opened.Load(), after == before)
	}
}
