package chaos

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	fighters = 8
	// A fighter gets a new identity after this many moves, so that one excuse, such as
	// a debt that is never paid, covers little of a run.
	movesPerLife = 8
)

// combat has the rules that a fighter's holder decides. Those above two seconds are
// written behind, and the last outlasts a life, so that its loss or revival always shows.
var combat = []registry.Definition{
	{Name: "Shot", ID: 1010, Direction: registry.ClientToServer, MinIntervalMS: 300},
	{Name: "Spell", ID: 1011, Direction: registry.ClientToServer, MinIntervalMS: 400, Burst: 3},
	{Name: "Swing", ID: 1012, Direction: registry.ClientToServer, MinIntervalMS: 250, ToleranceMS: 80},
	{Name: "Potion", ID: 1013, Direction: registry.ClientToServer, MinIntervalMS: 2500},
	{Name: "Summon", ID: 1014, Direction: registry.ClientToServer, MinIntervalMS: 600_000},
}

func combatRules() []history.Rule {
	var rules []history.Rule
	for _, def := range combat {
		slackMS := int64(max(def.Burst, 1)-1)*def.MinIntervalMS + def.ToleranceMS
		rules = append(rules, history.Rule{
			RPCID:    def.ID,
			Interval: time.Duration(def.MinIntervalMS) * time.Millisecond,
			Slack:    time.Duration(slackMS) * time.Millisecond,
		})
	}
	return rules
}

// A fighter is a player who moves around the arena, and calls faster than the rules allow.
type fighter struct {
	*shards
	player  history.Player
	current *stay
	tasks   sync.WaitGroup
}

// moves are picked at random. Each leaves the fighter with a current stay.
var moves = []func(*fighter, context.Context){
	(*fighter).moveCleanly, (*fighter).moveCleanly, (*fighter).moveOverlapping, (*fighter).moveOverlapping,
	(*fighter).logInTwice, (*fighter).logInTwice, (*fighter).moveTwice, (*fighter).reconnect,
	(*fighter).logOut, (*fighter).liftAndMove,
}

// fight plays one identity, from its first stay to its logout.
func (s *shards) fight(ctx context.Context) {
	f := &fighter{shards: s, player: history.Player{Identity: s.unique("fighter")}}
	f.join(ctx, f.otherShard())
	for range movesPerLife {
		f.dwell(ctx)
		if s.stopping.Load() {
			break
		}
		pick(moves)(f, ctx)
	}
	f.dwell(ctx)
	f.current.ending <- true
	s.work.Go(func() {
		f.tasks.Wait()
		if ctx.Err() == nil {
			record(s.recorder, &s.history.Players, f.player)
		}
	})
}

// dwell mostly sits out a slow arrival, so that missed hand-overs and degraded stays are played too.
func (f *fighter) dwell(ctx context.Context) {
	if roll(4) > 0 {
		select {
		case <-f.current.arrived:
		case <-f.current.ended:
		case <-time.After(pick([]time.Duration{handoverWait, givesUpAfter}) + 5*frame):
		}
	}
	pauseUpTo(ctx, time.Second)
}

// join begins a stay, and returns the one that was current.
func (f *fighter) join(ctx context.Context, shard *arenaShard) (previous *stay) {
	previous = f.current
	next := f.newStay(f.player.Identity, shard)
	f.player.Stays = append(f.player.Stays, &next.log)
	f.current = next
	f.tasks.Go(func() { next.play(ctx) })
	return previous
}

// otherShard may pick one that is frozen or cut off, as a player would, but none that is dead.
func (f *fighter) otherShard() *arenaShard {
	for {
		shard := pick(f.arena)
		if shard.control.Load() != nil && (f.current == nil || shard != f.current.shard) {
			return shard
		}
	}
}

// endCurrent waits for the shard to end the stay, unless that takes longer than limit.
func (f *fighter) endCurrent(logout bool, limit time.Duration) {
	f.current.ending <- logout
	select {
	case <-f.current.ended:
	case <-time.After(limit):
	}
}

// linger lets a displaced stay go on calling until it is recalled. A local one
// outlasts the hand-over wait, so that only a recall can make it pay in time.
func (f *fighter) linger(ctx context.Context, old *stay) {
	limit := 5 * frame
	if old.shard.local {
		limit = 2 * handoverWait
	}
	f.tasks.Go(func() {
		select {
		case <-old.recalled:
			pauseUpTo(ctx, 3*frame)
		case <-old.ended:
		case <-time.After(limit):
		}
		old.ending <- roll(3) == 0
	})
}

func (f *fighter) moveCleanly(ctx context.Context) {
	f.endCurrent(false, 3*frame)
	if roll(2) == 0 {
		pauseUpTo(ctx, 3*frame)
	}
	f.join(ctx, f.otherShard())
}

// moveOverlapping has the transfer race with the connect and the recall.
func (f *fighter) moveOverlapping(ctx context.Context) {
	old := f.join(ctx, f.otherShard())
	pauseUpTo(ctx, arrivingFrame)
	old.ending <- false
}

func (f *fighter) logInTwice(ctx context.Context) {
	f.linger(ctx, f.join(ctx, f.otherShard()))
}

// moveTwice leaves the second shard while it still waits for the first.
func (f *fighter) moveTwice(ctx context.Context) {
	f.logInTwice(ctx)
	pauseUpTo(ctx, arrivingFrame)
	if roll(2) == 0 {
		f.logInTwice(ctx)
	} else {
		f.moveOverlapping(ctx)
	}
}

// reconnect begins a stay on the same shard, with or without a transfer first.
func (f *fighter) reconnect(ctx context.Context) {
	shard := f.current.shard
	switch {
	case shard.control.Load() == nil:
		f.moveCleanly(ctx)
	case roll(2) == 0:
		f.linger(ctx, f.join(ctx, shard))
	default:
		f.endCurrent(false, 3*frame)
		f.join(ctx, shard)
	}
}

// logOut mostly comes back after the logout was carried out, and else may overtake it.
func (f *fighter) logOut(ctx context.Context) {
	f.endCurrent(true, pick([]time.Duration{0, logoutWatch, logoutWatch}))
	f.current = nil
	f.join(ctx, f.otherShard())
}

// liftAndMove lifts one rule or all. Half of the lifts race with a hand-over.
func (f *fighter) liftAndMove(ctx context.Context) {
	lift := history.Lift{Span: f.since(f.now())}
	request := &api.ClearPlayerRequest{Identity: f.player.Identity, RequestId: f.unique("lift"), AllIntervals: roll(2) == 0}
	if !request.GetAllIntervals() {
		lift.RPCID = pick(combat).ID
		request.Rpc = strconv.Itoa(int(lift.RPCID))
	}
	f.tasks.Go(func() {
		_ = f.insist(ctx, "/v1/players/clear", request, &api.ClearPlayerResponse{}) // fails only with ctx
		lift.End = f.now()
		record(f.recorder, &f.player.Lifts, lift)
	})
	if roll(2) == 0 {
		pauseUpTo(ctx, arrivingFrame)
		pick([]func(context.Context){f.moveCleanly, f.logInTwice, f.reconnect})(ctx)
	}
}

func pauseUpTo(ctx context.Context, most time.Duration) {
	pause(ctx, time.Duration(roll(int(most))))
}
