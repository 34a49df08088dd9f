package main

import (
	"strconv"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

// changes prints them, and counts in words those that take effect.
func (o output) changes(changes []*api.Change) string {
	rows, effects := [][]string{{"OUTCOME", "KIND", "NAME", "ID", "DETAIL"}}, 0
	for _, change := range changes {
		if (registry.Change{Outcome: registry.Outcome(change.GetOutcome())}).TookEffect() {
			effects++
		}
		rows = append(rows, []string{change.GetOutcome(), change.GetKind(), itemName(change.GetModule(), change.GetName()), changedID(change), change.GetDetail()})
	}
	if len(rows) > 1 {
		o.table(rows)
	}
	return count(effects, "change", "changes")
}

// conclude prints what a write to the registry did, or would do.
func (o output) conclude(changes []*api.Change, revision uint64, dryRun bool) {
	if total := o.changes(changes); dryRun {
		o.say("Dry run: %s would be made to revision %d.", total, revision)
	} else {
		o.say("%s; the registry is at revision %d.", total, revision)
	}
}

func itemName(module, rpc string) string {
	if rpc == "" {
		return module
	}
	return module + "." + rpc
}

func changedID(change *api.Change) string {
	if registry.Kind(change.GetKind()) == registry.KindReservedID {
		return strconv.Itoa(int(change.GetId())) // which may be 0
	}
	return idText(change.GetId())
}

func idText(id int32) string {
	if id == 0 {
		return ""
	}
	return strconv.Itoa(int(id))
}
