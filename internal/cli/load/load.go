// Package load presses a rate limiter with checks, and measures its answers. Both
// "shardwarden bench" and the comparison with other systems use it.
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
	// tick is the pace at which a fixed rate releases the requests that are due.
	tick = time.Millisecond
	// maxWaiting bounds the requests that are due while every caller is busy.
	maxWaiting = 1 << 16
)

// Key is who acts on what.
type Key struct {
	// Number picks the player's shard, where there are several.
	Number         int
	Player, Target string
}

// KeyOf returns the key of a player and a target, by their numbers.
func KeyOf(player, target int) Key {
	var scratch [64]byte
	text := strconv.AppendInt(append(scratch[:0], "bench-player-"...), int64(player), 10)
	split := len(text)
	both := string(strconv.AppendInt(append(text, "crate-"...), int64(target), 10))
	return Key{player, both[:split], both[split:]}
}

// Checker has keys judged in one request. An error means that not all of them
// were; a refusal by the rate rule is none.
type Checker func(ctx context.Context, keys []Key) (accepted int, err error)

// Plan says how hard to press.
type Plan struct {
	// Callers each have one request of Batch keys under way.
	Callers, Batch int
	// Every key is drawn at random from Players times Targets.
	Players, Targets int
	// Rate is checks a second. Without one, a caller asks again as soon as it has
	// its answer.
	Rate   int
	Length time.Duration
	// Progress, if set, hears the figures so far once a second.
	Progress func(Result)
}

// Held reports whether all of a run's checks were judged, and at the plan's rate.
func (p Plan) Held(result Result) bool {
	return result.Judged > 0 && result.Failed+result.Skipped == 0 &&
		(p.Rate == 0 || result.Took <= p.Length+max(p.Length/50, 100*time.Millisecond))
}

// Run returns once the time is up, or ctx has ended, and all have their answers.
func (p Plan) Run(ctx context.Context, check Checker) Result {
	p.Batch = cmp.Or(p.Batch, 1)
	tally := NewTally()
	var callers sync.WaitGroup
	if p.Rate == 0 {
		for range p.Callers {
			callers.Go(func() {
				keys := make([]Key, p.Batch)
				for now := tally.Now(); now < p.Length && ctx.Err() == nil; {
					now = p.ask(ctx, check, keys, now, tally)
				}
			})
		}
	} else {
		due := make(chan time.Duration, maxWaiting)
		callers.Go(func() { p.release(ctx, due, tally) })
		for range p.Callers {
			callers.Go(func() {
				keys := make([]Key, p.Batch)
				for since := range due {
					if tally.Now() < p.Length+time.Second && ctx.Err() == nil {
						p.ask(ctx, check, keys, since, tally)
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
	for seconds := time.Tick(time.Second); ; {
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

func (p Plan) ask(ctx context.Context, check Checker, keys []Key, since time.Duration, tally *Tally) (answered time.Duration) {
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

// release sends the time from which each request's latency counts. That is when it
// was due, not when a caller was free for it, or a slow system would hide its
// queue. Only the tick that our own timer adds is forgiven.
func (p Plan) release(ctx context.Context, due chan<- time.Duration, tally *Tally) {
	defer close(due)
	spacing := float64(time.Second) * float64(p.Batch) / float64(p.Rate)
	for sent := 0.0; ctx.Err() == nil; time.Sleep(tick / 2) {
		for now := tally.Now(); ; sent++ {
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
		}
	}
}
