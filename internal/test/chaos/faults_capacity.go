package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

const (
	// backlogSize is several pages of an inbox, so that a reader must acknowledge to get on.
	backlogSize = 600
	// freeingLimit is how long a full Redis gets to carry out a request that frees memory.
	freeingLimit = 10 * time.Second

	// A hoard is about 4 MB of mail that nobody reads.
	hoardRequests, hoardMessages, hoardPayload = 4, 16, 60_000
	hoardTTL                                   = 2 * time.Second
	// hoardLimit allows for outages, and is less than the minute by which a key outlives its content.
	hoardLimit = 30 * time.Second

	idleReaders = 200
	crowdSize   = 500
)

// fillRedis fills Redis with mail for a shard that never reads, and sets maxmemory. Another
// shard then does all that frees memory. The mail must leave Redis once it has expired.
func fillRedis(ctx context.Context, f *activeFault) error {
	farAbove := f.random.IntN(3) > 0
	if err := f.workload.hoardMail(ctx); err != nil {
		return err
	}
	reader := f.workload.newHTTPShard("backlog", 3)
	if err := reader.connectAll(ctx); err != nil {
		return err
	}
	outcomes, err := f.workload.sendOverHTTP(ctx, slices.Repeat([]*api.Message{messageTo(reader.players[0], 0)}, backlogSize))
	if err != nil {
		return err
	}
	backlog := len(slices.DeleteFunc(outcomes, func(outcome string) bool { return outcome != "queued" }))
	limit, err := usedMemory(ctx, f.master())
	if err != nil {
		return err
	}
	if farAbove {
		limit /= 4
		f.describe("far above its limit")
	} else {
		f.describe("at its limit")
	}

	f.Start = f.now()
	f.StoreDown = true
	if err := f.master().AwaitReply(ctx, "OK", "CONFIG", "SET", "maxmemory", limit); err != nil {
		return err
	}
	var freeing sync.WaitGroup
	freeing.Go(func() { reader.freeMemory(ctx, backlog) })
	f.sustain(ctx)
	freeing.Wait()
	return f.master().AwaitReply(ctx, "OK", "CONFIG", "SET", "maxmemory", 0)
}

// freeMemory drains the shard's inbox, logs one player out, and finishes the mission.
func (s *httpShard) freeMemory(ctx context.Context, backlog int) {
	try := func(what string, wanted int, request func(context.Context) (done int, _ error)) {
		limited, cancel := context.WithTimeout(ctx, freeingLimit)
		defer cancel()
		start := s.now()
		done, err := request(limited)
		freeing := history.Freeing{Span: s.since(start), What: what + " " + s.name, Wanted: wanted, Done: done}
		if err != nil {
			freeing.Failure = err.Error()
		}
		if ctx.Err() == nil {
			record(s.recorder, &s.history.Freeings, freeing)
		}
	}
	try("draining the inbox of", backlog, s.drain)
	try("a logout from", 0, func(ctx context.Context) (int, error) {
		logout := &api.DisconnectRequest{Shard: s.name, Identity: s.players[1], RequestId: s.unique("logout")}
		return 0, s.postUntilAnswered(ctx, "/v1/players/disconnect", logout, &api.DisconnectResponse{})
	})
	try("finishing the mission of", 0, func(ctx context.Context) (int, error) { return 0, s.finish(ctx) })
}

// hoardMail sends short-lived mail to a shard that never reads. The run does not end until
// that has left Redis, or is long overdue.
func (w *workload) hoardMail(ctx context.Context) error {
	hoarder := w.newHTTPShard("hoarder", 1)
	if err := hoarder.connectAll(ctx); err != nil {
		return err
	}
	message := &api.Message{RpcId: messageID, Text: strings.Repeat("x", hoardPayload), Identities: hoarder.players, TtlMs: int32(hoardTTL / time.Millisecond)}
	for range hoardRequests {
		if _, err := w.sendOverHTTP(ctx, slices.Repeat([]*api.Message{message}, hoardMessages)); err != nil {
			return err
		}
	}
	w.work.Go(func() {
		ctx, cancel := context.WithTimeout(w.life, hoardLimit)
		defer cancel()
		sleep(ctx, hoardTTL)
		inbox := gauge{
			kind: history.Memory, name: "bytes in Redis for " + hoarder.name + ", whose mail has expired", allowance: hoardPayload,
			read: func(ctx context.Context) (int64, error) { return sizeOfKeys(ctx, w.master(), "*"+hoarder.name+"*") },
		}
		usage := w.awaitFall(ctx, inbox)
		if w.life.Err() == nil || w.stopping.Load() {
			record(w.recorder, &w.history.Usages, usage)
		}
		_ = hoarder.finish(ctx) // only to keep Redis small
	})
	return nil
}

// distanceRedis does not count as the store being down. Checks must get through, although
// idle readers and a crowd of connects compete with them.
func distanceRedis(ctx context.Context, f *activeFault) error {
	by := f.randomDuration(5*time.Millisecond, 40*time.Millisecond)
	f.describe("%v each way", by)
	f.Slows = true
	f.redis.Set(rig.Fault{Delay: by})
	defer f.redis.Set(rig.Fault{})

	competing, stop := context.WithTimeout(ctx, f.length)
	defer stop()
	var competitors sync.WaitGroup
	for i := range idleReaders {
		competitors.Go(func() {
			read := &api.ReceiveRequest{Shard: fmt.Sprint("idle-", i), WaitMs: int32(longestFault / time.Millisecond)}
			_ = f.target.post(competing, "/v1/messages/receive", read, &api.ReceiveResponse{}) // it is only load
		})
	}
	crowd := &httpShard{workload: f.workload, name: f.workload.unique("crowded")}
	for i := range crowdSize {
		crowd.players = append(crowd.players, fmt.Sprint("crowd-", i))
	}
	competitors.Go(func() {
		_ = f.target.post(competing, "/v1/players/batch", crowd.connects(), &api.PlayerBatchResponse{}) // as above
	})
	f.sustain(ctx)
	competitors.Wait()
	f.workload.work.Go(func() { _ = crowd.finish(f.workload.life) }) // only to keep Redis small
	return ctx.Err()
}
