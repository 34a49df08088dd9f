package chaos

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	module = "Chaos"
	// spamID has a short interval that no disconnect clears, so that its players
	// may come and go. cooldownID outlasts any run.
	spamID, cooldownID = 1001, 1002
	interval           = 200 * time.Millisecond
	spammers           = 24

	// The Go clients' settings.
	nodeTimeout       = 1200 * time.Millisecond
	clientTimeout     = 10 * time.Second
	heartbeatInterval = shardTimeout / 20

	// pace keeps two cores from being saturated, which would slow every recovery.
	pace = 15 * time.Millisecond
)

var manifest = registry.Manifest{Modules: []registry.Module{{
	Name: module, Range: &registry.Range{Min: 1000, Max: 1099},
	RPCs: append([]registry.Definition{
		{Name: "Spam", ID: spamID, Direction: registry.ClientToServer, MinIntervalMS: interval.Milliseconds(), SurvivesDisconnect: true},
		{Name: "Cooldown", ID: cooldownID, Direction: registry.ClientToServer, MinIntervalMS: time.Hour.Milliseconds()},
		{Name: "Letter", ID: letterID, Direction: registry.ServerToClient},
		{Name: "Ping", ID: pingID, Direction: registry.ServerToClient},
	}, combat...),
}}}

// shards is the simulated game: some shards on the Go client, some on HTTP.
type shards struct {
	*world
	clients []*goShard
	post    post
	serial  atomic.Int64
	// These are about contests.
	turns, lastAcknowledged atomic.Int64

	// Work stops between two operations when stopping is set, or at once with life.
	life     context.Context //nolint:containedctx // the shards' own lifetime
	end      context.CancelFunc
	stopping atomic.Bool
	work     sync.WaitGroup
	watchers sync.WaitGroup
}

type goShard struct {
	*client.Client
	name string
}

func startShards(ctx context.Context, w *world) (*shards, error) {
	s := &shards{world: w}
	for i, n := range w.nodes {
		name := fmt.Sprint("go-", i+1)
		token, err := n.ShardToken(ctx, name)
		if err != nil {
			return nil, err
		}
		shard, err := client.New(ctx, client.Config{
			Servers: []string{n.front.Address(0)}, Shard: name, Token: token, Timeout: clientTimeout, NodeTimeout: nodeTimeout,
			HeartbeatInterval: heartbeatInterval, Logger: slog.New(slog.DiscardHandler),
		})
		if err != nil {
			return nil, err
		}
		w.later(shard.Close)
		if _, err := shard.Apply(ctx, manifest, registry.ApplyOptions{}); err != nil {
			return nil, err
		}
		s.clients = append(s.clients, &goShard{shard, name})
	}
	if err := s.openPost(ctx); err != nil {
		return nil, err
	}
	if err := w.openArena(ctx); err != nil {
		return nil, err
	}
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	s.runPost()
	for i, n := range w.nodes {
		s.watchers.Go(func() { w.watchLead(s.life, n) })
		s.repeat(pace, func(ctx context.Context) { s.checkOverHTTP(ctx, n) })
		s.repeat(pace, func(ctx context.Context) { s.checkWithClient(ctx, s.clients[i]) })
		s.repeat(pace, func(ctx context.Context) { s.checkWithClient(ctx, s.clients[i]) })
		s.repeat(3*pace, func(ctx context.Context) { s.contest(ctx, n) })
		s.repeat(5*pace, func(ctx context.Context) { s.readLatest(ctx, n) })
	}
	s.repeat(5*pace, s.moveSpammer)
	s.repeat(5*pace, s.raceForMark)
	s.repeat(30*pace, s.stayWithLateMessages)
	for range fighters {
		s.repeat(pace, s.fight)
	}
	s.watchers.Go(func() { w.watchStalls(s.life) })
	return s, nil
}

func (s *shards) repeat(every time.Duration, step func(context.Context)) {
	s.work.Go(func() {
		for !s.stopping.Load() && pause(s.life, every) {
			step(s.life)
		}
	})
}

// finish lets each operation run to its end.
func (s *shards) finish(ctx context.Context) {
	defer context.AfterFunc(ctx, s.end)()
	s.stopping.Store(true)
	s.work.Wait()
	s.closePost(ctx)
	s.abandon()
}

func (s *shards) abandon() {
	s.end()
	s.work.Wait()
	s.watchers.Wait()
	s.post.answers.Wait()
}

func (s *shards) unique(prefix string) string {
	return fmt.Sprint(prefix, "-", s.serial.Add(1))
}

var spammerNames = func() (names []string) {
	for i := range spammers {
		names = append(names, fmt.Sprint("spammer-", i))
	}
	return names
}()

func (s *shards) checkWithClient(ctx context.Context, shard *goShard) {
	identity, start := pick(spammerNames), s.now()
	verdict := shard.Check(ctx, &registry.Call{RPCID: spamID, Sender: registry.Sender{Identity: identity}})
	s.recordCheck(ctx, history.Check{Span: s.since(start), Key: identity, Accepted: verdict.Accepted}, string(verdict.Reason), verdict.Message())
}

func (s *shards) checkOverHTTP(ctx context.Context, n *node) {
	identity, start, reply := pick(spammerNames), s.now(), &api.CheckResponse{}
	err := n.post(ctx, "/v1/check", &api.CheckRequest{Shard: "http-" + n.ID, Calls: []*api.Call{{RpcId: spamID, Sender: &api.Sender{Identity: identity}}}}, reply)
	verdict := &api.Verdict{Reason: "no verdict", Message: fmt.Sprint(err)}
	if len(reply.GetVerdicts()) == 1 {
		verdict = reply.GetVerdicts()[0]
	}
	check := history.Check{Span: s.since(start), Node: n.ID, Key: identity, Accepted: verdict.GetAccepted()}
	// A node that is not ready says so before it looks at any call.
	_, unready := errors.AsType[*api.Error](err)
	check.Unjudged = unready || errors.Is(err, syscall.ECONNREFUSED)
	s.recordCheck(ctx, check, verdict.GetReason(), verdict.GetMessage())
}

func (s *shards) recordCheck(ctx context.Context, check history.Check, reason, message string) {
	check.Limited = reason == string(registry.RateLimited)
	if !check.Accepted && !check.Limited {
		if check.Failure = reason + ": " + message; ctx.Err() != nil {
			return // the run was cut short, not the check
		}
	}
	record(s.recorder, &s.history.Checks, check)
}

// moveSpammer gives the rate rule moves and disconnects to hold through. It does
// not matter whether they succeed.
func (s *shards) moveSpammer(ctx context.Context) {
	shard := pick(s.clients)
	arrival, _ := shard.Connect(ctx, pick(spammerNames), client.ConnectOptions{})
	switch roll(3) {
	case 0:
		_, _ = shard.Transfer(ctx, arrival.Stay)
	case 1:
		_, _ = shard.Disconnect(ctx, arrival.Stay)
	}
}
