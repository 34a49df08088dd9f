package doctor

import (
	"maps"
	"slices"
	"strings"

	"github.com/shardwarden/shardwarden/api"
)

const (
	replaceAdvice = "stop that node, move its data folder away, and start it with --join"
	disputeAdvice = "bring back any voter that is down, and add no node; if they still differ, compare the output of shardwarden export on each, " +
		"then stop the wrong one, move its data folder away, and start it with --join"
)

// reportProblems adds a finding for each member that has found this problem with itself.
func (e *exam) reportProblems(problem, check, advice string) (found bool) {
	for _, member := range e.status.GetMembers() {
		if member.GetProblem() == problem {
			e.add(check, Fail, advice, "%s", member.GetProblemDetail())
			found = true
		}
	}
	return found
}

func (e *exam) disk() string {
	e.reportProblems("disk", "disk", "free some room on that disk, or repair it; the node then recovers by itself")
	return "no node reports a full or hung disk"
}

func (e *exam) state() string {
	diverged := e.reportProblems("diverged", "state", replaceAdvice)
	disputed := e.compareHashes()
	if !diverged && !disputed {
		e.reportProblems("disputed", "state", disputeAdvice)
	}
	return "no node's state differs from the others'"
}

// compareHashes also covers nodes of the released version, which do not compare their own.
func (e *exam) compareHashes() (differ bool) {
	byIndex := map[uint64][]*api.DiagnoseResponse{}
	for _, node := range e.nodes {
		if !e.hasDiverged(node.GetNode()) {
			byIndex[node.GetAppliedIndex()] = append(byIndex[node.GetAppliedIndex()], node)
		}
	}
	for _, index := range slices.Sorted(maps.Keys(byIndex)) {
		holders := map[string][]string{}
		for _, node := range byIndex[index] {
			holders[node.GetStateHash()] = append(holders[node.GetStateHash()], node.GetNode())
		}
		if len(holders) > 1 {
			e.reportHashes(index, holders)
			differ = true
		}
	}
	return differ
}

func (e *exam) hasDiverged(id string) bool {
	return slices.ContainsFunc(e.status.GetMembers(), func(member *api.Member) bool {
		return member.GetId() == id && member.GetProblem() == "diverged"
	})
}

// reportHashes takes the ids of the nodes that hold each hash.
func (e *exam) reportHashes(index uint64, holders map[string][]string) {
	groups := slices.SortedFunc(maps.Values(holders), slices.Compare)
	majority := slices.IndexFunc(groups, func(ids []string) bool { return len(ids) > len(e.status.GetMembers())/2 })
	if majority < 0 {
		e.add("state", Fail, disputeAdvice, "at log entry %d these nodes have different states, and none has a majority: %v", index, groups)
		return
	}
	for i, ids := range groups {
		if i != majority {
			e.add("state", Fail, replaceAdvice, "the state of %s differs from that of %s at log entry %d",
				strings.Join(ids, ", "), strings.Join(groups[majority], ", "), index)
		}
	}
}
