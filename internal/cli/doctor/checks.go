package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shardwarden/shardwarden/api"
)

// maxLag is more log entries than a healthy node falls behind in a burst of registrations.
const maxLag = 100

// run runs every check. A check adds a finding for each problem, and returns the text
// to show if it has found none.
func (e *exam) run() []Finding {
	checks := []struct {
		name string
		run  func() (summary string)
	}{
		{"quorum", e.quorum}, {"state", e.state}, {"disk", e.disk}, {"lag", e.lag},
		{"versions", e.versions}, {"redis", e.redis}, {"nats", e.nats}, {"shards", e.shards},
	}
	for _, check := range checks {
		before := len(e.findings)
		summary := check.run()
		if len(e.findings) == before {
			e.add(check.name, OK, "", "%s", summary)
		}
	}
	return e.findings
}

func (e *exam) quorum() string {
	var voters, healthy int
	for _, member := range e.status.GetMembers() {
		if member.GetVoter() {
			voters++
			if member.GetHealthy() {
				healthy++
			}
		}
		if !member.GetHealthy() && member.GetProblem() == "" { // other checks have better advice for a problem
			e.add("quorum", Warn, "start it again, or, if it is gone for good: shardwarden cluster remove "+member.GetId(),
				"%s (%s) is down or not ready", member.GetId(), member.GetAddress())
		}
	}
	spare := healthy - (voters/2 + 1)
	switch {
	case voters == 0:
		e.add("quorum", Fail, "check its --join, and its log", "%s has not joined a cluster yet", e.status.GetNode())
	case spare < 0 || e.status.GetLeader() == "":
		e.add("quorum", Fail, "start the voters that are down; if they are lost for good, stop the rest and run on one: shardwarden cluster recover",
			"%d of %d voters are healthy and the leader is %q: registrations wait, checks go on", healthy, voters, e.status.GetLeader())
	case spare == 0 && voters > 1:
		e.add("quorum", Warn, "add a node with --join, or bring one back", "%d of %d voters are healthy: one more failure stops registrations", healthy, voters)
	}
	return fmt.Sprintf("%s leads; %d of %d voters are healthy, and %d may fail", e.status.GetLeader(), healthy, voters, spare)
}

func (e *exam) lag() string {
	e.reportProblems("behind", "lag", "check that the leader can reach that node's Raft port, and the logs of both")
	var worst uint64
	for _, member := range e.status.GetMembers() {
		worst = max(worst, member.GetLag())
		if member.GetLag() > maxLag {
			e.add("lag", Warn, "if it does not shrink, check that node's disk and its link to the leader",
				"%s is %d log entries behind", member.GetId(), member.GetLag())
		}
	}
	return fmt.Sprintf("at most %d log entries", worst)
}

func (e *exam) versions() string {
	byVersion := map[string][]string{}
	for _, member := range e.status.GetMembers() {
		byVersion[member.GetVersion()] = append(byVersion[member.GetVersion()], member.GetId())
	}
	var groups []string
	for _, version := range slices.Sorted(maps.Keys(byVersion)) {
		groups = append(groups, version+" on "+strings.Join(byVersion[version], ", "))
	}
	if len(groups) > 1 {
		e.add("versions", Warn, "finish the upgrade: new features wait for the oldest node", "%s", strings.Join(groups, "; "))
	}
	return strings.Join(groups, "")
}

// everyNode is the subject of a summary. A node that did not report is not vouched for.
func (e *exam) everyNode() string {
	members := len(e.status.GetMembers())
	if len(e.nodes) < members {
		return fmt.Sprintf("each node that answered (%d of %d)", len(e.nodes), members)
	}
	return "every node"
}

func (e *exam) nats() string {
	var embedded int32
	for _, node := range e.nodes {
		if node.GetBusEmbedded() {
			embedded++
		}
	}
	if embedded > 0 && int(embedded) < len(e.nodes) {
		e.add("nats", Fail, "give all nodes the same --nats, or none", "some nodes use an outside NATS and some their own, so they miss each other's events")
	}
	for _, node := range e.nodes {
		if !node.GetBusConnected() {
			e.add("nats", Fail, "bring NATS back, or check that node's --nats; nodes reconnect by themselves",
				"%s is not connected: events are delayed or lost, checks go on", node.GetNode())
		} else if node.GetBusEmbedded() && node.GetBusPeers() < embedded-1 {
			e.add("nats", Warn, "let the nodes reach each other's --nats-route-listen port",
				"%s is connected to %d of %d other nodes", node.GetNode(), node.GetBusPeers(), embedded-1)
		}
	}
	return e.everyNode() + " is connected"
}

func (e *exam) shards() string {
	i := slices.IndexFunc(e.nodes, func(node *api.DiagnoseResponse) bool { return node.GetStoreError() == "" })
	if i < 0 {
		e.add("shards", Warn, "fix the store first", "unknown: no node can use the store")
		return ""
	}
	for _, shard := range e.nodes[i].GetSilentShards() {
		fate := "its mission will be finished for it"
		if shard.GetTimedOut() {
			fate = "its mission was finished for it"
		}
		e.add("shards", Warn, "check that game server and its link to the cluster; one that stops on purpose should finish its mission",
			"%q has been silent for %d s: %s", shard.GetShard(), shard.GetSilentSeconds(), fate)
	}
	e.foreignChecks()
	return fmt.Sprintf("%d send heartbeats, none is silent", e.nodes[i].GetLiveShards())
}

// foreignChecks warns of RPCs that the store accepted for a player whose own shard decides
// the intervals. That shard does not learn of such calls.
func (e *exam) foreignChecks() {
	var rpcs []string
	for _, node := range e.nodes {
		rpcs = append(rpcs, node.GetForeignChecks()...)
	}
	slices.Sort(rpcs)
	for _, rpc := range slices.Compact(rpcs) {
		e.add("shards", Warn, "if more than the player's own shard checks it, give it authority: cluster",
			"%s was accepted in the last hour while another shard decided the player's intervals, so its limit may not have held", rpc)
	}
}
