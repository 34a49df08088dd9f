package failover

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/retry"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

// threeAddresses are never dialled: the tests that use them send nothing on their links.
var threeAddresses = []string{"a.invalid:1", "b.invalid:1", "c.invalid:1"}

var errUnavailable = api.Errorf(api.CodeUnavailable, "the node is away")

func newPool(t *testing.T, config Config) (_ *Pool, end context.CancelFunc) {
	t.Helper()
	config.Timeout = time.Minute
	config.NodeTimeout = time.Minute
	life, end := context.WithCancel(t.Context())
	pool := NewPool(life, config)
	t.Cleanup(pool.Close)
	return pool, end
}

func pick(t *testing.T, pool *Pool) *Link {
	t.Helper()
	link, err := pool.Pick(t.Context())
	testkit.Must(t, err)
	return link
}

func TestRetryTriesEachNodeInTurnUntilAnErrorIsPermanent(t *testing.T) {
	t.Parallel()
	pool, _ := newPool(t, Config{GRPCServers: threeAddresses})
	var tried string
	_, err := Retry(t.Context(), pool, pool.Timeouts(), func(_ context.Context, link *Link) (int, error) {
		tried += link.Address[:1]
		if len(tried) < 5 {
			return 0, errUnavailable
		}
		return 0, api.Errorf(api.CodePermissionDenied, "no")
	})
	if tried != "abcab" || api.AsError(err).GetCode() != api.CodePermissionDenied {
		t.Errorf("tried %s, and got %v", tried, err)
	}
	if address := pick(t, pool).Address; address != threeAddresses[1] {
		t.Errorf("a permanent error moved the pool to %s", address)
	}
}

func TestRetryReportsTheFailureBeforeTheCallersCancellation(t *testing.T) {
	t.Parallel()
	pool, _ := newPool(t, Config{GRPCServers: threeAddresses})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Retry(ctx, pool, pool.Timeouts(), func(ctx context.Context, link *Link) (int, error) {
		if link.Address == threeAddresses[0] {
			return 0, errUnavailable
		}
		cancel()
		return 0, ctx.Err()
	})
	if !errors.Is(err, errUnavailable) || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestRetryEndsWhenThePoolDoes(t *testing.T) {
	t.Parallel()
	pool, end := newPool(t, Config{GRPCServers: threeAddresses})
	_, err := Retry(t.Context(), pool, pool.Timeouts(), func(context.Context, *Link) (int, error) {
		end()
		return 0, errUnavailable
	})
	if err == nil || !strings.Contains(err.Error(), "closed") {
		t.Errorf("got %v", err)
	}
}

func TestRequestsThatFailTogetherSkipNoNode(t *testing.T) {
	t.Parallel()
	pool, _ := newPool(t, Config{GRPCServers: threeAddresses})
	first := pick(t, pool)
	pool.MarkFailed(first)
	second := pick(t, pool)
	pool.MarkFailed(first)
	if pick(t, pool) != second || second.Address != threeAddresses[1] {
		t.Errorf("the pool went from %s to %s", second.Address, pick(t, pool).Address)
	}
	if first.Context().Err() != nil {
		t.Error("MarkFailed ended the requests in flight")
	}
	pool.Abort(first)
	if first.Context().Err() == nil {
		t.Error("Abort did not end the requests in flight")
	}
}

func TestKeepStreamChangesNodeOnlyWhenOneIsUnavailable(t *testing.T) {
	t.Parallel()
	pool, _ := newPool(t, Config{GRPCServers: threeAddresses})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	endings := []error{nil, errUnavailable, api.Errorf(api.CodeNotFound, "an older node"), errUnavailable}
	var story []string
	follow := func(link *Link) error {
		story = append(story, link.Address[:1])
		ending := endings[0]
		endings = endings[1:]
		if len(endings) == 0 {
			cancel()
		}
		return ending
	}
	pool.KeepStream(ctx, new(retry.Backoff), follow, func(err *api.Error) { story = append(story, err.GetCode()) })
	if want := []string{"a", "a", "unavailable", "b", "not_found", "b"}; !slices.Equal(story, want) {
		t.Errorf("got %v, want %v", story, want)
	}
}

func TestNewMembersKeepTheCurrentNodeAndContinueAfterIt(t *testing.T) {
	t.Parallel()
	pool, _ := newPool(t, Config{GRPCServers: threeAddresses[1:2]})
	current := pick(t, pool)
	pool.setAddresses([]string{threeAddresses[0], threeAddresses[2]})
	if pick(t, pool) != current {
		t.Error("the link has changed")
	}
	pool.MarkFailed(current)
	if address := pick(t, pool).Address; address != threeAddresses[2] {
		t.Errorf("went on to %s", address)
	}
}

func TestCallGoesPastADeadAddress(t *testing.T) {
	t.Parallel()
	live := testnode.GRPCAddress(t, testnode.Start(t, node.Config{}).Address())
	pool, _ := newPool(t, Config{GRPCServers: []string{testkit.Ports(t).Address(0), live}})
	_, err := Call(t.Context(), pool, api.ShardwardenClient.Whoami, &api.WhoamiRequest{})
	testkit.Must(t, err)
}

func TestNodesAreDiscoveredAgainIfTheTokenMayGoToNone(t *testing.T) {
	t.Parallel()
	server := testnode.Start(t, node.Config{}).Address()
	pool, _ := newPool(t, Config{Servers: []string{server}, Credentials: httpclient.Credentials{Token: "any"}})
	pool.setAddresses([]string{"elsewhere.invalid:7401"}) // refused before it is dialled
	_, err := Call(t.Context(), pool, api.ShardwardenClient.Whoami, &api.WhoamiRequest{})
	testkit.Must(t, err)
}

func TestAllRequestsPauseOnTheSameNodeWhenItAsks(t *testing.T) {
	t.Parallel()
	pool, _ := newPool(t, Config{GRPCServers: threeAddresses})
	const pause = 50 * time.Millisecond
	overRate := api.Errorf(api.CodeUnavailable, "too many requests")
	overRate.RetryAfterMs = new(pause.Milliseconds())
	var tried string
	attempt := func(_ context.Context, link *Link) (int, error) {
		tried += link.Address[:1]
		if len(tried) < 3 {
			return 0, overRate.GRPCStatus().Err()
		}
		return 0, nil
	}
	start := time.Now()
	if _, err := Once(pool, time.Minute, attempt); err == nil {
		t.Error("Once tried again")
	}
	_, err := Retry(t.Context(), pool, pool.Timeouts(), attempt)
	if took := time.Since(start); err != nil || tried != "aaa" || took < 2*pause {
		t.Errorf("tried %s in %v, and got %v", tried, took, err)
	}
}
