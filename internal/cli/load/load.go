// Package load sends checks to a rate limiter, and measures throughput and latency. Both
// "shardwarden bench" and the comparison with other systems use it.
//
// A [Plan] runs one goroutine for each caller. Without a rate, each sends its next request
// as soon as it has an answer. With a rate, one more goroutine schedules the requests, and
// latency includes the wait for a free caller. All callers add to one [Tally].
package load

import (
	"cmp"
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"
)

const (
	// tick is the precision with which a fixed rate schedules its requests.
	tick = time.Millisecond
	// maxWaiting bounds the requests that are due while every caller is busy.
	maxWaiting = 1 << 16
)

// Key is the player and the target of one check.
type Key struct {
	// Number picks the player's shard, where there are several.
	Number         int
	Player, Target string
}

// KeyOf returns the key of a player and a target, by their numbers.
func KeyOf(player, target int) Key {
	var scratch [64]byte
	text := append(scratch[:0], "bench-player-"...)
	text = strconv.AppendInt(text, int64(player), 10)
	split := len(text)
	text = append(text, "crate-"...)
	text = strconv.AppendInt(text, int64(target), 10)
	both := string(text) // one allocation for the two names
	return Key{player, both[:split], both[split:]}
}

// Checker checks all keys in one request. It returns an error if any of them got no
// verdict. A refusal by the rate rule is not an error.
type Checker func(ctx context.Context, keys []Key) (accepted int, err error)

// Plan describes the load of one run.
type Plan struct {
	// Callers each have one request of Batch keys under way.
	Callers, Batch int
	// Every key is drawn at random from Players times Targets.
	Players, Targets int
	// Rate is checks a second. Without one, a caller asks again as soon as it has
	// its answer.
	Rate   int
	Length time.Duration
	// Progress, if set, is called once a second with the figures so far.
	Progress func(Result)
}

// Held reports whether the run held the plan's rate, and every check got a verdict.
func (p Plan) Held(result Result) bool {
	return result.Judged > 0 && result.Failed+result.Skipped == 0 &&
		(p.Rate == 0 || result.Took <= p.Length+max(p.Length/50, 100*time.Millisecond))
}

// Run returns once the time is up, or ctx has ended, and every request has its answer.
func (p Plan) Run(ctx context.Context, check Checker) Result {
	p.Batch = cmp.Or(p.Batch, 1)
	tally := NewTally()
	var callers sync.WaitGroup
	if p.Rate == 0 {
		for range p.Callers {
			callers.Go(func() {
				keys := make([]Key, p.Batch)
				for now := tally.Now(); now < p.Length && ctx.Err() == nil; {
					now = p.send(ctx, check, keys, now, tally)
				}
			})
		}
	} else {
		due := make(chan time.Duration, maxWaiting)
		callers.Go(func() { p.schedule(ctx, due, tally) })
		for range p.Callers {
			callers.Go(func() {
				keys := make([]Key, p.Batch)
				for since := range due {
					if tally.Now() < p.Length+time.Second && ctx.Err() == nil {
						p.send(ctx, check, keys, since, tally)
					} else {
						tally.skip(p.Batch)
					}
				}
			})
		}
	}
	done := make(chan struct{})
	go func() {
		callers.Wait()
		close(done)
	}()
	seconds := time.Tick(time.Second)
	for {
		select {
		case <-done:
			return tally.Result()
		case <-seconds:
			if p.Progress != nil {
				p.Progress(tally.Result())
			}
		}
	}
}

// send makes one request, whose latency counts from since.
func (p Plan) send(ctx context.Context, check Checker, keys []Key, since time.Duration, tally *Tally) (answered time.Duration) {
	for i := range keys {
		keys[i] = KeyOf(rand.IntN(p.Players), rand.IntN(p.Targets)) //nolint:gosec // keys need not be secret
	}
	accepted, err := check(ctx, keys)
	answered = tally.Now()
	if err == nil || ctx.Err() == nil {
		tally.Add(len(keys), accepted, answered-since, err)
	}
	return answered
}

// schedule sends to due, for each request, the time from which its latency counts. That is
// when it was due, not when a caller was free for it, or a slow system would hide its
// queue. Only the delay of this loop's own sleep, up to one tick, is left out.
func (p Plan) schedule(ctx context.Context, due chan<- time.Duration, tally *Tally) {
	defer close(due)
	spacing := float64(time.Second) * float64(p.Batch) / float64(p.Rate)
	sent := 0.0
	for ctx.Err() == nil {
		now := tally.Now()
		for {
			at := time.Duration(sent * spacing)
			if at >= p.Length && now >= p.Length {
				return
			}
			if at >= p.Length || at > now {
				break
			}
			select {
			case due <- min(now, at+tick):
			default:
				tally.skip(p.Batch)
			}
			sent++
		}
		time.Sleep(tick / 2)
	}
}
