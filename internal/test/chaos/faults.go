package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

const shortestFault, longestFault = 200 * time.Millisecond, 2200 * time.Millisecond

// A kind of fault does its damage, waits, and undoes it.
type kind struct {
	name      string
	inject    func(context.Context, *scene) error
	needsDisk bool
}

var kinds = []kind{
	{name: "kill-leader", inject: func(ctx context.Context, s *scene) error { return s.kill(ctx, s.leader) }},
	{name: "kill-follower", inject: func(ctx context.Context, s *scene) error { return s.kill(ctx, s.follower) }},
	{name: "sigterm", inject: terminate},
	{name: "kill-all", inject: killAll},
	{name: "freeze-leader", inject: func(ctx context.Context, s *scene) error { return s.freeze(ctx, s.leader) }},
	{name: "freeze-follower", inject: func(ctx context.Context, s *scene) error { return s.freeze(ctx, s.follower) }},
	{name: "join-in-election", inject: joinAndLeaveInElections},
	{name: "kill-in-transfer", inject: killInTransfer},
	{name: "kill-in-snapshot", inject: killInSnapshot, needsDisk: true},
	{name: "disk-full", inject: fillDisk, needsDisk: true},
	{name: "disk-stall", inject: stallDisk, needsDisk: true},
	{name: "partition", inject: partition},
	{name: "one-way-partition", inject: partitionOneWay},
	{name: "flapping-partition", inject: flap},
	{name: "delay", inject: delay},
	{name: "cut-connections", inject: cutConnections},
	{name: "redis-pause", inject: pauseRedis},
	{name: "redis-restart", inject: restartRedis},
	{name: "redis-failover", inject: failRedisOver},
	{name: "redis-lost-replies", inject: loseRedisReplies},
	{name: "redis-empty", inject: emptyRedis},
	{name: "redis-older-file", inject: rollRedisBack},
	{name: "nats-down", inject: stopNATS},
	{name: "silent-shard", inject: silenceShard},
	{name: "late-shard", inject: sendLate},
	{name: "kill-shard", inject: killShard},
	{name: "freeze-shard", inject: freezeShard},
	{name: "cut-off-shard", inject: cutOffShard},
}

// Kinds lists the names of all kinds of fault.
func Kinds() (names []string) {
	for _, kind := range kinds {
		names = append(names, kind.name)
	}
	return names
}

func (w *world) usableKinds() (usable []kind, _ error) {
	for _, kind := range kinds {
		switch {
		case len(w.config.Kinds) > 0 && !slices.Contains(w.config.Kinds, kind.name):
		case kind.needsDisk && w.diskErr != nil:
			w.config.OnSkip(kind.name, w.diskErr)
		default:
			usable = append(usable, kind)
		}
	}
	if len(usable) == 0 {
		return nil, errors.New("none of these kinds of fault can be injected here")
	}
	return usable, nil
}

// A scene is one fault in progress, and the nodes as they stood when it began.
type scene struct {
	*world
	history.Fault
	leader, follower *node
	// either is the leader two times in three.
	either *node
	// length is how long the damage lasts: from under an election timeout to many.
	length time.Duration
}

func (w *world) newScene(ctx context.Context, kind string) (*scene, error) {
	leader, err := w.leader(ctx)
	if err != nil {
		return nil, err
	}
	followers := w.except(leader)
	s := &scene{world: w, leader: leader, follower: followers[w.random.IntN(len(followers))]}
	s.either = []*node{leader, leader, s.follower}[w.random.IntN(3)]
	// The shorter of two draws keeps a run of many faults brief.
	s.length = min(s.between(shortestFault, longestFault), s.between(shortestFault, longestFault))
	s.Kind, s.Start = kind, w.now()
	return s, nil
}

func (w *world) leader(ctx context.Context) (*node, error) {
	process, err := rig.AwaitLeader(ctx, w.processes())
	if err != nil {
		return nil, err
	}
	return w.nodes[slices.Index(w.processes(), process)], nil
}

func (w *world) except(one *node) []*node {
	return slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return n == one })
}

func (s *scene) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(s.random.Int64N(int64(most-least)))).Round(time.Millisecond)
}

func (s *scene) heads() bool { return s.random.IntN(2) == 0 }

func (s *scene) describe(format string, args ...any) {
	s.Detail = strings.TrimPrefix(s.Detail+"; "+fmt.Sprintf(format, args...), "; ")
}

func (s *scene) name(n *node) string {
	if n == s.leader {
		return "leader " + n.ID
	}
	return "follower " + n.ID
}

// last lets the damage last.
func (s *scene) last(ctx context.Context) {
	s.Detail = strings.TrimSpace(s.Detail + fmt.Sprintf(" for %v", s.length))
	pause(ctx, s.length)
}

func silenceShard(ctx context.Context, s *scene) error {
	shard, err := s.shards.dieSilently(ctx)
	s.describe("%s", shard)
	return err
}

// sendLate adds a burst to the late messages that flow all the time.
func sendLate(ctx context.Context, s *scene) error {
	const players = 8
	s.describe("%d players", players)
	var travelling sync.WaitGroup
	for range players {
		travelling.Go(func() { s.shards.stayWithLateMessages(ctx) })
	}
	travelling.Wait()
	return ctx.Err()
}
