package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/history"
)

type explainCommands struct {
	Player playerCommand `cmd:"" help:"Show where a player is and why it was refused, or lift a limit."`
	Shards shardsCommand `cmd:"" help:"List the shards with their players, missions and last heartbeats."`
	Top    topCommand    `cmd:"" help:"Show who and what is refused most."`
	Watch  watchCommand  `cmd:"" help:"Follow the events and refusals of the whole cluster."`
}

type shardsCommand struct {
	remote
}

func (c *shardsCommand) Run(ctx context.Context) error {
	reply := &api.ListShardsResponse{}
	if err := c.call(ctx, "/v1/shards/list", &api.ListShardsRequest{}, reply); err != nil {
		return err
	}
	if len(reply.GetShards()) == 0 {
		c.say("No shard heartbeats or holds a player.")
		return nil
	}
	rows := [][]string{{"SHARD", "STATE", "PLAYERS", "MISSION", "LAST HEARTBEAT"}}
	for _, shard := range reply.GetShards() {
		heard := brief(time.Duration(shard.GetSilentMs())*time.Millisecond) + " ago"
		if shard.GetState() == "no_heartbeat" {
			heard = "-"
		}
		rows = append(rows, []string{shard.GetShard(), shard.GetState(), fmt.Sprint(shard.GetPlayers()), cmp.Or(shard.GetMission(), "-"), heard})
	}
	if c.table(rows); reply.GetTruncated() {
		c.say("There are more shards than these.")
	}
	return nil
}

type topCommand struct {
	Last  time.Duration `default:"5m" help:"How far to look back, up to 24h."`
	Limit int32         `default:"10" help:"The most rows in each list, up to 100."`
	remote
}

// Validate is called by kong.
func (c *topCommand) Validate() error {
	if c.Last < time.Second || c.Last > history.MaxWindow {
		return errors.New("--last must be from 1s to 24h")
	}
	return c.remote.Validate()
}

func (c *topCommand) Run(ctx context.Context) error {
	reply := &api.TopResponse{}
	if err := c.call(ctx, "/v1/verdicts/top", &api.TopRequest{WindowSeconds: int32(c.Last.Seconds()), Limit: c.Limit}, reply); err != nil {
		return err
	}
	if len(reply.GetRpcs()) == 0 {
		c.say("Nothing was refused since %s.", reply.GetSince())
		return nil
	}
	c.say("Refused since %s", reply.GetSince())
	players := [][]string{{"PLAYER", "REFUSED", "MOSTLY", "ON", "ALIASES"}}
	for _, player := range reply.GetPlayers() {
		mostly, shard := "-", "-"
		if most := player.GetMostly(); most != nil {
			mostly, shard = rpcOf(most)+" "+most.GetReason(), most.GetShard()
		}
		players = append(players, []string{player.GetIdentity(), fmt.Sprint(player.GetRefused()), mostly, shard, quoteAll(player.GetAliases())})
	}
	rpcs := [][]string{{"RPC", "COUNT", "REASON"}}
	for _, rpc := range reply.GetRpcs() {
		name := rpcOf(rpc)
		if rpc.GetRpcId() == 0 {
			name = "(any other id)"
		}
		rpcs = append(rpcs, []string{name, fmt.Sprint(rpc.GetCount()), reasonOf(rpc.GetReason(), rpc.GetShadow())})
	}
	c.section(players)
	if c.section(rpcs); reply.GetDropped() > 0 {
		c.say("")
		c.say("Refusals that are in no player's history: %d", reply.GetDropped())
	}
	return nil
}

// section prints a table after an empty line, unless it has only its heading.
func (o output) section(rows [][]string) {
	if len(rows) > 1 {
		o.say("")
		o.table(rows)
	}
}

type aboutRPC interface {
	GetRpc() string
	GetRpcId() int32
}

func rpcOf(about aboutRPC) string {
	return cmp.Or(about.GetRpc(), fmt.Sprint("id ", about.GetRpcId()))
}

// detailOf leaves out the RPC's name, which has a column of its own.
func detailOf(about aboutRPC, message string) string {
	return strings.TrimPrefix(message, about.GetRpc()+": ")
}

func reasonOf(reason string, shadow bool) string {
	if shadow {
		return reason + " (shadow)"
	}
	return reason
}

// quoteAll keeps a name that a player chose from passing for anything else.
func quoteAll(names []string) string {
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, strconv.Quote(name))
	}
	return strings.Join(quoted, ", ")
}

// brief gives a span in its two largest units.
func brief(span time.Duration) string {
	switch {
	case span >= time.Hour:
		return strings.Replace(strings.TrimSuffix(span.Truncate(time.Minute).String(), "0s"), "h0m", "h", 1)
	case span >= time.Second:
		return span.Truncate(time.Second).String()
	default:
		return max(span, 0).Truncate(time.Millisecond).String()
	}
}
