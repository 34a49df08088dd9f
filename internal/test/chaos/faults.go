package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
)

const (
	shortestFault = 200 * time.Millisecond
	longestFault  = 2200 * time.Millisecond
)

// A faultKind is one entry of the table of faults.
type faultKind struct {
	name string
	// inject causes the fault, waits, and undoes it.
	inject    func(context.Context, *activeFault) error
	parts     part
	needsDisk bool
}

// The order of this table is part of what a seed means.
var kinds = []faultKind{
	{name: "kill-leader", parts: nodeProcesses, inject: func(ctx context.Context, f *activeFault) error { return f.killAndRestart(ctx, f.leader) }},
	{name: "kill-follower", parts: nodeProcesses, inject: func(ctx context.Context, f *activeFault) error { return f.killAndRestart(ctx, f.follower) }},
	{name: "sigterm", parts: nodeProcesses, inject: terminate},
	{name: "kill-all", parts: nodeProcesses, inject: killAll},
	{name: "freeze-leader", parts: nodeProcesses, inject: func(ctx context.Context, f *activeFault) error { return f.freeze(ctx, f.leader) }},
	{name: "freeze-follower", parts: nodeProcesses, inject: func(ctx context.Context, f *activeFault) error { return f.freeze(ctx, f.follower) }},
	{name: "join-in-election", parts: nodeProcesses, inject: joinAndLeaveInElections},
	{name: "kill-in-transfer", parts: nodeProcesses | nodeLinks, inject: killInTransfer},
	{name: "kill-in-snapshot", parts: nodeProcesses, inject: killInSnapshot, needsDisk: true},
	{name: "disk-full", parts: nodeProcesses, inject: fillDisk, needsDisk: true},
	{name: "disk-stall", parts: nodeProcesses, inject: stallDisk, needsDisk: true},
	{name: "partition", parts: nodeLinks, inject: partition},
	{name: "one-way-partition", parts: nodeLinks, inject: partitionOneWay},
	{name: "flapping-partition", parts: nodeLinks, inject: flap},
	{name: "delay", parts: nodeLinks, inject: delay},
	{name: "cut-connections", parts: nodeLinks, inject: cutConnections},
	{name: "redis-pause", parts: redisServer, inject: pauseRedis},
	{name: "redis-restart", parts: redisServer, inject: restartRedis},
	{name: "redis-failover", parts: redisServer | storedData, inject: failRedisOver},
	{name: "redis-lost-replies", parts: redisServer, inject: loseRedisReplies},
	{name: "redis-empty", parts: redisServer | storedData, inject: emptyRedis},
	{name: "redis-older-file", parts: redisServer | storedData, inject: rollRedisBack},
	{name: "nats-down", parts: natsServer, inject: stopNATS},
	{name: "silent-shard", inject: silenceShard},
	{name: "late-shard", inject: sendLate},
	{name: "kill-shard", parts: shardProcesses, inject: killShard},
	{name: "freeze-shard", parts: shardProcesses, inject: freezeShard},
	{name: "cut-off-shard", parts: shardProcesses, inject: cutOffShard},
	{name: "damaged-file", parts: nodeProcesses, inject: damageFile},
	{name: "redis-flush", parts: redisServer | storedData, inject: flushRedis},
	{name: "redis-full", parts: redisServer, inject: fillRedis},
	{name: "redis-distant", parts: redisServer, inject: distanceRedis},
	{name: "lost-shard", inject: loseShard},
	// A store that has lost its data cannot tell which of two runs is the newer.
	{name: "overlapping-restart", parts: shardProcesses | storedData, inject: overlapRestart},
}

// Kinds lists the names of all kinds of fault.
func Kinds() (names []string) {
	for _, kind := range kinds {
		names = append(names, kind.name)
	}
	return names
}

func (e *environment) usableKinds() (usable []faultKind, _ error) {
	for _, kind := range kinds {
		if len(e.config.Kinds) > 0 && !slices.Contains(e.config.Kinds, kind.name) {
			continue
		}
		if kind.needsDisk && e.diskErr != nil {
			e.config.OnSkip(kind.name, e.diskErr)
			continue
		}
		usable = append(usable, kind)
	}
	if len(usable) == 0 {
		return nil, errors.New("none of these kinds of fault can be injected here")
	}
	return usable, nil
}

// An activeFault is one fault in progress, with the roles that the nodes had when it began.
type activeFault struct {
	*environment
	history.Fault
	parts  part
	random *rand.Rand
	// ended is set when the fault no longer excuses anything.
	ended atomic.Bool

	leader, follower *node
	// target is the leader two times in three, and otherwise the follower.
	target *node
	// length is how long the fault lasts: from less than one election timeout to several.
	length time.Duration
}

// inForce is false for nil.
func (f *activeFault) inForce() bool { return f != nil && !f.ended.Load() }

func (e *environment) newFault(ctx context.Context, planned plannedFault) (*activeFault, error) {
	leader, err := e.latestLeader(ctx)
	if err != nil {
		return nil, err
	}
	f := &activeFault{environment: e, parts: planned.parts, random: planned.random, leader: leader}
	followers := e.except(leader)
	f.follower = followers[f.random.IntN(len(followers))]
	f.target = []*node{leader, leader, f.follower}[f.random.IntN(3)]
	// The shorter of two draws keeps a run of many faults brief.
	f.length = min(f.randomDuration(shortestFault, longestFault), f.randomDuration(shortestFault, longestFault))
	f.Kind = planned.name
	f.HitsRaft = f.parts.has(quorum)
	f.Start = e.now()
	return f, nil
}

func (e *environment) except(one *node) []*node {
	return slices.DeleteFunc(slices.Clone(e.nodes), func(n *node) bool { return n == one })
}

func (f *activeFault) randomDuration(least, most time.Duration) time.Duration {
	return (least + time.Duration(f.random.Int64N(int64(most-least)))).Round(time.Millisecond)
}

func (f *activeFault) coinFlip() bool { return f.random.IntN(2) == 0 }

// describe adds to the fault's line in the report.
func (f *activeFault) describe(format string, args ...any) {
	f.Detail = strings.TrimPrefix(f.Detail+"; "+fmt.Sprintf(format, args...), "; ")
}

func (f *activeFault) withRole(n *node) string {
	if n == f.leader {
		return "leader " + n.ID
	}
	return "follower " + n.ID
}

// sustain waits for the fault's length, and adds that to its description.
func (f *activeFault) sustain(ctx context.Context) {
	f.Detail = strings.TrimSpace(f.Detail + fmt.Sprintf(" for %v", f.length))
	sleep(ctx, f.length)
}

func silenceShard(ctx context.Context, f *activeFault) error {
	shard, err := f.workload.startSilentShard(ctx)
	f.describe("%s", shard)
	return err
}

// sendLate adds a burst to the late messages that the workload sends all the time.
func sendLate(ctx context.Context, f *activeFault) error {
	const players = 8
	f.describe("%d players", players)
	var travelling sync.WaitGroup
	for range players {
		travelling.Go(func() { f.workload.moveWithLateRequests(ctx) })
	}
	travelling.Wait()
	return ctx.Err()
}
