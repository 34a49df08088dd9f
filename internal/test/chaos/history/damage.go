package history

import (
	"slices"
	"strings"
)

// What a node did when it was started with a damaged file.
const (
	Exited  = "exited"
	Unready = "unready"
	Started = "started"
)

// folderProblems are the texts by which docs/operations.md leads an operator to the folder.
var folderProblems = []string{"is damaged", "written by a newer version", "belongs to node", "belongs to cluster", "differs from that of"}

// Damage is the start of a node with a damaged file.
type Damage struct {
	Span
	Node, What, Outcome string
	ExitCode            int
	// Says is the node's last line if it exited, and otherwise why it is not ready.
	Says string
	// Diverged says that it started with another state than its peers have.
	Diverged bool
}

// NamesTheFolder reports whether the node gave a reason that the manual explains.
func (d *Damage) NamesTheFolder() bool {
	return slices.ContainsFunc(folderProblems, func(text string) bool { return strings.Contains(d.Says, text) })
}

func (h *History) judgeDamage(f *Finding) {
	f.Judged = len(h.Damages)
	for _, damage := range h.Damages {
		var problem string
		switch {
		case damage.Diverged:
			problem = "it served a state that differs from its peers'"
		case damage.Outcome == Exited && damage.ExitCode != 1:
			problem = "its exit code was not 1: " + damage.Says
		case damage.Outcome != Started && !damage.NamesTheFolder():
			problem = "it did not name the cause: " + damage.Says
		default:
			continue
		}
		f.violate("%s had %s at %v, and %s", damage.Node, damage.What, damage.Span, problem)
	}
}
