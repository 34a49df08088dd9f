package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/shardwarden/shardwarden/api"
)

type shardsCommand struct {
	All bool `help:"List up to 20,000 shards, instead of the first 2,000."`
	remote
}

func (c *shardsCommand) Run(ctx context.Context) error {
	reply := &api.ListShardsResponse{}
	if err := c.invoke(ctx, &api.ListShardsRequest{All: c.All}, reply); err != nil {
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
	c.table(rows)
	if reply.GetTruncated() {
		c.say("There are more shards than these. With --all, up to 20,000 are listed.")
	}
	return nil
}
