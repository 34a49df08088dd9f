package client_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

// stalled returns a client whose checks get no answer until release is called.
func stalled(t *testing.T) (shard *client.Client, release func()) {
	t.Helper()
	proxy := testkit.Proxy(t, testnode.GRPCAddress(t, testnode.Start(t, node.Config{}).Address()))
	shard = dial(t, client.Config{GRPCServers: []string{proxy.Address()}, HeartbeatInterval: -1})
	check(t, shard, callOf(loot, "limited"), "")
	proxy.Set(rig.Fault{HoldReplies: true})
	return shard, func() { proxy.Set(rig.Fault{}) }
}

func awaitPacked(t *testing.T, shard *client.Client, waiting, underWay int) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if w, u := shard.Packed(); w != waiting || u != underWay {
			return fmt.Errorf("%d calls wait and %d are under way, want %d and %d", w, u, waiting, underWay)
		}
		return nil
	})
}

func TestCallerThatGivesUpOpensNoIntervalAndShiftsNoVerdict(t *testing.T) {
	t.Parallel()
	shard, release := stalled(t)
	var stayers, leavers sync.WaitGroup
	const mostUnderWay = 8192
	ahead := slices.Repeat([]registry.Call{*callOf(loot, "ahead")}, 128)
	for i := range mostUnderWay / len(ahead) {
		stayers.Go(func() { shard.CheckAll(t.Context(), ahead) })
		awaitPacked(t, shard, 0, (i+1)*len(ahead))
	}
	short, giveUp := context.WithCancel(t.Context())
	identities := []string{"leaver0", "limited", "new0", "leaver1", "leaver2", "new1", "limited", "leaver3"}
	verdicts := make([]client.Verdict, len(identities))
	for i, identity := range identities {
		ctx, group := t.Context(), &stayers
		if strings.HasPrefix(identity, "leaver") {
			ctx, group = short, &leavers
		}
		group.Go(func() { verdicts[i] = shard.Check(ctx, callOf(loot, identity)) })
		awaitPacked(t, shard, i+1, mostUnderWay)
	}
	giveUp()
	leavers.Wait()
	release()
	stayers.Wait()
	for i, identity := range identities {
		wanted := map[string]registry.Reason{"lea": registry.Unavailable, "lim": registry.RateLimited}[identity[:3]]
		if testkit.Must(t, reasonIs(verdicts[i], wanted)); wanted == registry.Unavailable {
			check(t, shard, callOf(loot, identity), "")
		}
	}
}

func TestFullQueueRefusesAtOnceAndCloseFreesTheRest(t *testing.T) {
	t.Parallel()
	shard, _ := stalled(t)
	calls := make([]registry.Call, 128)
	for i := range calls {
		calls[i] = *callOf(loot, "p")
	}
	var callers sync.WaitGroup
	var turnedAway atomic.Int32
	for range 400 { // the queue takes 256 of these, and up to 82 are under way
		callers.Go(func() {
			verdict := shard.CheckAll(t.Context(), calls)[0]
			if err := reasonIs(verdict, registry.Unavailable); err != nil {
				t.Error(err)
			} else if strings.Contains(verdict.Message(), "waiting already") {
				turnedAway.Add(1)
			}
		})
	}
	testkit.Eventually(t, func() error {
		if count := turnedAway.Load(); count < 400-256-82 {
			return fmt.Errorf("only %d were turned away", count)
		}
		return nil
	})
	shard.Close()
	callers.Wait()
	check(t, shard, callOf(loot, "late"), registry.Unavailable)
}

func TestNoCallWaitsForTheAnswerToAnother(t *testing.T) {
	t.Parallel()
	shard, release := stalled(t)
	var callers sync.WaitGroup
	for i := range 30 {
		callers.Go(func() {
			if verdict := shard.Check(t.Context(), callOf(loot, fmt.Sprint("p", i))); !verdict.Accepted {
				t.Error(verdict)
			}
		})
		awaitPacked(t, shard, 0, i+1)
	}
	release()
	callers.Wait()
}
