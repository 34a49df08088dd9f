package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
)

func printFindings(h *history.History, findings []history.Finding) (violations int) {
	const row = "%-44v %9v %10v %9v\n"
	fmt.Printf("\n"+row, "GUARANTEE", "JUDGED", "VIOLATIONS", "EXPLAINED")
	for _, finding := range findings {
		fmt.Printf(row, finding.Guarantee, finding.Judged, finding.Violations, finding.Explained)
		for _, example := range finding.Examples {
			fmt.Println("  " + example)
		}
		violations += finding.Violations
	}
	fmt.Printf("\n%d faults, %d of them overlapped, %d spells of leadership, %d stalls of this machine.\n", len(h.Faults), h.Overlapped(), len(h.Leaders), len(h.Stalls))
	fmt.Println("Explained: an exception of that guarantee applied, such as Redis losing writes or a missed hand-over.")
	return violations
}

// A summary adds up several runs.
type summary struct {
	seeds              []uint64
	faults, overlapped int
	findings           []history.Finding
}

func (s *summary) add(h *history.History, findings []history.Finding) {
	s.faults += len(h.Faults)
	s.overlapped += h.Overlapped()
	if s.findings == nil {
		s.findings = make([]history.Finding, len(findings))
	}
	for i, finding := range findings {
		sum := &s.findings[i]
		sum.Guarantee = finding.Guarantee
		sum.Judged += finding.Judged
		sum.Violations += finding.Violations
		sum.Explained += finding.Explained
	}
}

// markdown gives the figures as docs/reliability.md has them.
func (s *summary) markdown(took time.Duration) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Seeds %d to %d had %s faults in %.0f minutes, and %s of them overlapped another.\n\n",
		s.seeds[0], s.seeds[len(s.seeds)-1], withCommas(s.faults), took.Minutes(), withCommas(s.overlapped))
	text.WriteString("| Guarantee | Judged | Violations | Explained |\n|---|---|---|---|\n")
	for _, sum := range s.findings {
		name := string(sum.Guarantee)
		fmt.Fprintf(&text, "| %s | %s | %s | %s |\n", strings.ToUpper(name[:1])+name[1:], withCommas(sum.Judged), withCommas(sum.Violations), withCommas(sum.Explained))
	}
	return text.String()
}

func withCommas(number int) string {
	if number < 1000 {
		return strconv.Itoa(number)
	}
	return fmt.Sprintf("%s,%03d", withCommas(number/1000), number%1000)
}
