package history

import (
	"fmt"
	"time"
)

// inFlight is how long after its answer a message may still be between boxes, and so
// be lost with Redis's writes.
const inFlight = 3 * time.Second

// Letter names one message to one player. Number rises with each from that shard.
type Letter struct {
	From, To string
	Number   int
}

func (l Letter) String() string {
	return fmt.Sprintf("message %d from %s to %s", l.Number, l.From, l.To)
}

// Sent is a letter with its outcome, which is [Unknown] if no node answered.
type Sent struct {
	Span
	Letter
	Outcome string
}

// Acknowledged reports whether the cluster has promised to deliver it.
func (s *Sent) Acknowledged() bool { return s.Outcome == "queued" || s.Outcome == "held" }

// Handled is a letter that a game loop has drained.
type Handled struct {
	Letter
	At    time.Duration
	Shard string
	// Resident marks a player who never moves.
	Resident bool
	Hops     int
}

func (h *History) handlings() map[Letter][]*Handled {
	return groupBy(h.Handled, func(one *Handled) Letter { return one.Letter })
}

func (h *History) judgeDeliveries(f *Finding) {
	handlings := h.handlings()
	for _, sent := range h.Sent {
		if !sent.Acknowledged() {
			continue
		}
		if f.Judged++; len(handlings[sent.Letter]) == 0 {
			f.violateUnless(h.lostWrites(Span{sent.Start, sent.End + inFlight}), "%v was %s at %v, and never handled", sent.Letter, sent.Outcome, sent.Span)
		}
	}
}

func (h *History) judgeRepeats(f *Finding) {
	handlings := h.handlings()
	for _, sent := range h.Sent {
		all := handlings[sent.Letter]
		if f.Judged += min(len(all), 1); len(all) > 1 {
			span := Span{sent.Start, all[len(all)-1].At}
			f.violateUnless(h.lostWrites(span), "%v was handled on %s and on %s, at %v", sent.Letter, all[0].Shard, all[1].Shard, span)
		}
	}
}

func (h *History) judgeOrder(f *Finding) {
	latest := map[Letter]Handled{} // by sender and recipient
	for _, one := range h.Handled {
		if !one.Resident {
			continue
		}
		f.Judged++
		pair := Letter{From: one.From, To: one.To}
		if before := latest[pair]; one.Number < before.Number {
			f.violateUnless(h.lostWrites(Span{before.At - inFlight, one.At}), "%v was handled after message %d, at %v", one.Letter, before.Number, Span{before.At, one.At})
		}
		latest[pair] = one
	}
}

// AllDelivered reports whether no acknowledged message is missing without a reason.
func (h *History) AllDelivered() bool {
	var f Finding
	h.judgeDeliveries(&f)
	return f.Violations == 0
}
