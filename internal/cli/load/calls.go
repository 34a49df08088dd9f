package load

import (
	"context"
	"fmt"
	"sync"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/registry"
)

// RPC is the default RPC to check, and has every rule on. Its module is at the far end of
// the id space, away from real ones.
var RPC = registry.Definition{
	Module: "ShardwardenBench", Name: "Interact", ID: 2_147_483_000, Direction: registry.ClientToServer, TargetType: "Crate",
	RequireAuthenticatedSender: true, RequireAliveSender: true, RequireTargetOwnership: true, MinIntervalMS: 500, MaxDistance: 3,
}

// Manifest registers [RPC].
var Manifest = registry.Manifest{Modules: []registry.Module{{
	Name: RPC.Module, Range: &registry.Range{Min: RPC.ID, Max: RPC.ID + 99}, RPCs: []registry.Definition{RPC},
}}}

// Calls returns a function that fills in a call of def, which passes every rule but
// the rate rule. def must be client_to_server.
func Calls(def registry.Definition) func(Key, *registry.Call) {
	kinds := []string{def.TargetType, "ItemBase"}
	here := registry.At(0, 0, 10)
	near := registry.At(def.MaxDistance/3, 0, 10)
	return func(key Key, call *registry.Call) {
		call.RPCID = def.ID
		call.Sender = registry.Sender{Identity: key.Player, Player: registry.Player{Identity: key.Player, Alive: true, Position: here}}
		call.Target = registry.Target{ID: key.Target, Kinds: kinds, Owner: key.Player, Position: near}
	}
}

// Through returns a Checker that checks calls of def through shard.
func Through(shard *client.Client, def registry.Definition) Checker {
	fill := Calls(def)
	spare := sync.Pool{New: func() any { return new([]registry.Call) }}
	return func(ctx context.Context, keys []Key) (accepted int, err error) {
		calls, _ := spare.Get().(*[]registry.Call)
		defer spare.Put(calls)
		if len(*calls) != len(keys) {
			*calls = make([]registry.Call, len(keys))
		}
		for i, key := range keys {
			fill(key, &(*calls)[i])
		}
		if len(keys) == 1 {
			return Count(shard.Check(ctx, &(*calls)[0]))
		}
		return Count(shard.CheckAll(ctx, *calls)...)
	}
}

// Count turns verdicts into the answer of a [Checker].
func Count(verdicts ...client.Verdict) (accepted int, _ error) {
	for i := range verdicts {
		verdict := &verdicts[i]
		switch {
		case verdict.Degraded:
			return 0, fmt.Errorf("degraded: %s", verdict.Message())
		case verdict.Accepted:
			accepted++
		case verdict.Reason != registry.RateLimited:
			return 0, fmt.Errorf("%s: %s", verdict.Reason, verdict.Message())
		}
	}
	return accepted, nil
}
