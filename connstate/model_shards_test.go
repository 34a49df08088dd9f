package connstate_test

import (
	"cmp"
	"fmt"
	"time"
)

type modelShard struct {
	// mission is that of the last heartbeat, until it is finished.
	mission string
	// cutoffs has the finished missions. Each took the players who had arrived without a
	// mission by that time.
	cutoffs map[string]time.Duration
}

func (m *model) onShard(c command) string {
	if c.verb == "finish_all" {
		return fmt.Sprint("cleared=", m.clearShard("", "", m.now))
	}
	if m.shards[c.shard] == nil {
		m.shards[c.shard] = &modelShard{cutoffs: map[string]time.Duration{}}
	}
	if c.verb == "heartbeat" {
		return m.heartbeat(m.shards[c.shard], c)
	}
	return m.finish(m.shards[c.shard], c)
}

func (m *model) heartbeat(shard *modelShard, c command) string {
	mission, previous := c.options["mission"], shard.mission
	if _, finished := shard.cutoffs[mission]; finished {
		if previous != "" {
			return "superseded"
		}
		return "stale"
	}
	shard.mission = cmp.Or(mission, previous)
	if previous == "" || previous == shard.mission {
		return "alive"
	}
	shard.cutoffs[previous] = m.now
	return fmt.Sprintf("alive new_mission(%s/%s,cleared=%d)", c.shard, previous, m.clearShard(c.shard, previous, m.now))
}

func (m *model) finish(shard *modelShard, c command) string {
	mission := c.options["mission"]
	cutoff, repeated := shard.cutoffs[mission]
	meant := cmp.Or(mission, shard.mission)
	if !repeated && (shard.mission == "" || shard.mission == meant) {
		cutoff, shard.mission = m.now, ""
	}
	if meant != "" {
		shard.cutoffs[meant] = cutoff
	}
	return fmt.Sprint("cleared=", m.clearShard(c.shard, mission, cutoff))
}

// clearShard takes "" for every shard.
func (m *model) clearShard(shard, mission string, cutoff time.Duration) (cleared int) {
	for identity, p := range m.players {
		held := p.holder != "" && p.transitEnds == 0 && (p.holder == shard || shard == "")
		if held && (mission == "" || mission == p.mission || (p.mission == "" && p.since < cutoff)) {
			m.logOut(identity, p)
			cleared++
		}
	}
	return cleared
}
