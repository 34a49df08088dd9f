package doctor

import (
	"slices"
	"strings"

	"github.com/shardwarden/shardwarden/api"
)

func (e *exam) redis() string {
	summary := e.everyNode() + " reaches it; it belongs to this cluster and evicts nothing"
	policyNoted := false
	for _, node := range e.nodes {
		policy := node.GetEvictionPolicy()
		switch {
		case node.GetStore() == "memory":
			summary = "not in use: a restart forgets player state, and a second node needs --redis"
		case strings.Contains(node.GetStoreError(), "Redis is full"):
			e.add("redis", Fail, "raise its maxmemory; players can still leave, and missions finish",
				"%s cannot use it: %s", node.GetNode(), node.GetStoreError())
		case node.GetStoreError() != "":
			e.add("redis", Fail, "bring Redis back, or check that node's --redis; nodes reconnect by themselves",
				"%s cannot use it: %s", node.GetNode(), node.GetStoreError())
		case node.GetStoreOwner() != "" && e.status.GetClusterId() != "" && node.GetStoreOwner() != e.status.GetClusterId():
			e.add("redis", Fail, "give each cluster its own --redis-prefix",
				"%s finds that it belongs to cluster %s, not %s", node.GetNode(), node.GetStoreOwner(), e.status.GetClusterId())
		case policy == "":
			summary = e.everyNode() + " reaches it; its eviction policy could not be read"
		case policy != "noeviction" && !policyNoted:
			policyNoted = true
			e.add("redis", Warn, "set maxmemory-policy to noeviction", "its policy is %s: when full, it drops open intervals and marks", policy)
		}
	}
	return summary + e.persistence()
}

// persistence warns if cooldowns that are meant to last would not survive a restart of Redis.
// Otherwise it returns what to add to the summary.
func (e *exam) persistence() string {
	i := slices.IndexFunc(e.nodes, func(node *api.DiagnoseResponse) bool { return node.GetSurvivingRules() > 0 })
	if i < 0 {
		return ""
	}
	switch e.nodes[i].GetPersistence() {
	case "none":
		e.add("redis", Warn, "set appendonly yes",
			"it has no persistence: a restart of it forgets the cooldowns of rules with survives_disconnect (%d registered)", e.nodes[i].GetSurvivingRules())
	case "snapshots":
		return "; a crash loses the cooldowns since its last snapshot"
	case "":
		return "; its persistence could not be read"
	}
	return ""
}
