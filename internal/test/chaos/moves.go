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
	movingPlayers = 8
	// A player gets a new identity after this many moves, so that one exception, such as
	// a hand-over that never comes, exempts only a small part of a run from judgement.
	movesPerIdentity = 8
)

// stayRPCs are the RPCs that moving players call. The holder decides them, and writes
// intervals above two seconds to the store in the background. The last interval outlasts
// an identity, so it always shows if that one is lost, or comes back after being cleared.
var stayRPCs = []registry.Definition{
	{Name: "Shot", ID: 1010, Direction: registry.ClientToServer, MinIntervalMS: 300},
	{Name: "Spell", ID: 1011, Direction: registry.ClientToServer, MinIntervalMS: 400, Burst: 3},
	{Name: "Swing", ID: 1012, Direction: registry.ClientToServer, MinIntervalMS: 250, ToleranceMS: 80},
	{Name: "Potion", ID: 1013, Direction: registry.ClientToServer, MinIntervalMS: 2500},
	{Name: "Summon", ID: 1014, Direction: registry.ClientToServer, MinIntervalMS: 600_000},
}

func stayRules() []history.Rule {
	var rules []history.Rule
	for _, def := range stayRPCs {
		slackMS := int64(max(def.Burst, 1)-1)*def.MinIntervalMS + def.ToleranceMS
		rules = append(rules, history.Rule{
			RPCID:    def.ID,
			Interval: time.Duration(def.MinIntervalMS) * time.Millisecond,
			Slack:    time.Duration(slackMS) * time.Millisecond,
		})
	}
	return rules
}

// A movingPlayer moves among the game servers, and calls faster than the rules allow.
type movingPlayer struct {
	*workload
	player  history.Player
	current *stay
	tasks   sync.WaitGroup
}

// moves are picked at random. Each leaves the player with a current stay.
var moves = []func(*movingPlayer, context.Context){
	(*movingPlayer).moveCleanly, (*movingPlayer).moveCleanly, (*movingPlayer).moveOverlapping, (*movingPlayer).moveOverlapping,
	(*movingPlayer).logInTwice, (*movingPlayer).logInTwice, (*movingPlayer).moveTwice, (*movingPlayer).reconnect,
	(*movingPlayer).logOut, (*movingPlayer).liftAndMove,
}

// playIdentity plays one identity, from its first stay to its logout.
func (w *workload) playIdentity(ctx context.Context) {
	p := &movingPlayer{workload: w, player: history.Player{Identity: w.unique("player")}}
	p.join(ctx, p.otherShard())
	for range movesPerIdentity {
		p.playAWhile(ctx)
		if w.stopping.Load() {
			break
		}
		pick(moves)(p, ctx)
	}
	p.playAWhile(ctx)
	p.current.ending <- true
	w.work.Go(func() {
		p.tasks.Wait()
		if ctx.Err() == nil {
			record(w.recorder, &w.history.Players, p.player)
		}
	})
}

// playAWhile keeps the player on the current shard for a while. Mostly it first waits out a
// slow arrival, so that missed hand-overs and degraded stays are exercised too.
func (p *movingPlayer) playAWhile(ctx context.Context) {
	if randomInt(4) > 0 {
		select {
		case <-p.current.arrived:
		case <-p.current.ended:
		case <-time.After(pick([]time.Duration{handoverWait, degradedAfter}) + 5*frame):
		}
	}
	sleepUpTo(ctx, time.Second)
}

// join begins a stay, and returns the one that was current.
func (p *movingPlayer) join(ctx context.Context, shard *gameServer) (previous *stay) {
	previous = p.current
	next := p.newStay(p.player.Identity, shard)
	p.player.Stays = append(p.player.Stays, &next.log)
	p.current = next
	p.tasks.Go(func() { next.play(ctx) })
	return previous
}

// otherShard picks a shard to move to. It may be frozen or cut off, which a real player
// could not know either, but it is not dead.
func (p *movingPlayer) otherShard() *gameServer {
	for {
		shard := pick(p.gameServers)
		if shard.control.Load() != nil && (p.current == nil || shard != p.current.shard) {
			return shard
		}
	}
}

// endCurrent waits for the shard to end the stay, unless that takes longer than limit.
func (p *movingPlayer) endCurrent(logout bool, limit time.Duration) {
	p.current.ending <- logout
	select {
	case <-p.current.ended:
	case <-time.After(limit):
	}
}

// endAfterRecall lets a displaced stay go on calling until it is recalled. A local one
// outlasts the hand-over wait, so that only a recall can make it hand over in time.
func (p *movingPlayer) endAfterRecall(ctx context.Context, old *stay) {
	limit := 5 * frame
	if old.shard.local {
		limit = 2 * handoverWait
	}
	p.tasks.Go(func() {
		select {
		case <-old.recalled:
			sleepUpTo(ctx, 3*frame)
		case <-old.ended:
		case <-time.After(limit):
		}
		old.ending <- randomInt(3) == 0
	})
}

func (p *movingPlayer) moveCleanly(ctx context.Context) {
	p.endCurrent(false, 3*frame)
	if randomInt(2) == 0 {
		sleepUpTo(ctx, 3*frame)
	}
	p.join(ctx, p.otherShard())
}

// moveOverlapping has the transfer race with the connect and the recall.
func (p *movingPlayer) moveOverlapping(ctx context.Context) {
	old := p.join(ctx, p.otherShard())
	sleepUpTo(ctx, arrivingFrame)
	old.ending <- false
}

func (p *movingPlayer) logInTwice(ctx context.Context) {
	p.endAfterRecall(ctx, p.join(ctx, p.otherShard()))
}

// moveTwice leaves the second shard while it still waits for the first.
func (p *movingPlayer) moveTwice(ctx context.Context) {
	p.logInTwice(ctx)
	sleepUpTo(ctx, arrivingFrame)
	if randomInt(2) == 0 {
		p.logInTwice(ctx)
	} else {
		p.moveOverlapping(ctx)
	}
}

// reconnect begins a stay on the same shard, with or without a transfer first.
func (p *movingPlayer) reconnect(ctx context.Context) {
	shard := p.current.shard
	switch {
	case shard.control.Load() == nil:
		p.moveCleanly(ctx)
	case randomInt(2) == 0:
		p.endAfterRecall(ctx, p.join(ctx, shard))
	default:
		p.endCurrent(false, 3*frame)
		p.join(ctx, shard)
	}
}

// logOut logs the player out and in again. Mostly it waits for the logout in between.
// Otherwise the login may overtake it.
func (p *movingPlayer) logOut(ctx context.Context) {
	p.endCurrent(true, pick([]time.Duration{0, logoutWatch, logoutWatch}))
	p.current = nil
	p.join(ctx, p.otherShard())
}

// liftAndMove lifts one rule or all. Half of the lifts race with a hand-over.
func (p *movingPlayer) liftAndMove(ctx context.Context) {
	lift := history.Lift{Span: p.since(p.now())}
	request := &api.ClearPlayerRequest{Identity: p.player.Identity, RequestId: p.unique("lift"), AllIntervals: randomInt(2) == 0}
	if !request.GetAllIntervals() {
		lift.RPCID = pick(stayRPCs).ID
		request.Rpc = strconv.Itoa(int(lift.RPCID))
	}
	p.tasks.Go(func() {
		_ = p.postUntilAnswered(ctx, "/v1/players/clear", request, &api.ClearPlayerResponse{}) // fails only with ctx
		lift.End = p.now()
		record(p.recorder, &p.player.Lifts, lift)
	})
	if randomInt(2) == 0 {
		sleepUpTo(ctx, arrivingFrame)
		pick([]func(context.Context){p.moveCleanly, p.logInTwice, p.reconnect})(ctx)
	}
}

func sleepUpTo(ctx context.Context, most time.Duration) {
	sleep(ctx, time.Duration(randomInt(int(most))))
}
