package history

import (
	"fmt"
	"time"
)

// inFlight is how long after its answer a message may still be moving between inboxes, and so
// be lost with Redis's writes.
const inFlight = 3 * time.Second

// MessageID identifies one message to one player. Number rises with each message from that shard.
type MessageID struct {
	From, To string
	Number   int
}

func (l MessageID) String() string {
	return fmt.Sprintf("message %d from %s to %s", l.Number, l.From, l.To)
}

// Sent is a message with its outcome, which is [Unknown] if no node answered.
type Sent struct {
	Span
	MessageID
	Outcome string
	// Stranded is set if it went to a shard that never returned. It is when that shard was
	// known to be gone, and the player was connected elsewhere.
	Stranded time.Duration
}

// Acknowledged reports whether the cluster has promised to deliver it.
func (s *Sent) Acknowledged() bool { return s.Outcome == "queued" || s.Outcome == "held" }

// Handled is a message that a game loop has drained.
type Handled struct {
	MessageID
	At    time.Duration
	Shard string
	// Resident marks a player who never moves.
	Resident bool
	Hops     int
}

// GivenUp is the mail of a player who never came back. Counted is how many expired messages
// the nodes counted in the span, which may include others.
type GivenUp struct {
	Span
	Shard             string
	Expires           time.Duration
	Messages, Counted int
}

// MayBeUncounted reports whether the mail was lost with Redis's writes, or its count with a node.
func (h *History) MayBeUncounted(mail *GivenUp) bool {
	return h.lostWrites(mail.Span) || h.during(Span{mail.Expires, mail.End}, func(fault *Fault) bool { return fault.Restarts })
}

func (h *History) judgeGivenUp(f *Finding) {
	f.Judged = len(h.GivenUp)
	for _, mail := range h.GivenUp {
		if mail.Counted < mail.Messages {
			f.violateUnless(h.MayBeUncounted(&mail), "%d messages for a player of %s expired at %v, and %d were counted", mail.Messages, mail.Shard, mail.Span, mail.Counted)
		}
	}
}

func (h *History) handlings() map[MessageID][]*Handled {
	return groupBy(h.Handled, func(one *Handled) MessageID { return one.MessageID })
}

func (h *History) judgeDeliveries(f *Finding) {
	handlings := h.handlings()
	for _, sent := range h.Sent {
		if !sent.Acknowledged() {
			continue
		}
		f.Judged++
		if len(handlings[sent.MessageID]) == 0 {
			f.violateUnless(h.lostWrites(Span{sent.Start, max(sent.End, sent.Stranded) + inFlight}), "%v was %s at %v, and never handled", sent.MessageID, sent.Outcome, sent.Span)
		}
	}
}

func (h *History) judgeRepeats(f *Finding) {
	handlings := h.handlings()
	for _, sent := range h.Sent {
		all := handlings[sent.MessageID]
		if len(all) == 0 {
			continue
		}
		f.Judged++
		if len(all) > 1 {
			span := Span{sent.Start, all[len(all)-1].At}
			f.violateUnless(h.lostWrites(span), "%v was handled on %s and on %s, at %v", sent.MessageID, all[0].Shard, all[1].Shard, span)
		}
	}
}

func (h *History) judgeOrder(f *Finding) {
	latest := map[MessageID]Handled{} // by sender and recipient
	for _, one := range h.Handled {
		if !one.Resident {
			continue
		}
		f.Judged++
		pair := MessageID{From: one.From, To: one.To}
		if before := latest[pair]; one.Number < before.Number {
			f.violateUnless(h.lostWrites(Span{before.At - inFlight, one.At}), "%v was handled after message %d, at %v", one.MessageID, before.Number, Span{before.At, one.At})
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
