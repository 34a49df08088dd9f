package connstate_test

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A modelStay is a player's current stay, or one that owes a hand-over.
type modelStay struct {
	shard, connection  string
	local              bool
	began, displacedAt time.Duration
	// waited says that something was owed when it began, and awaits that it still waits.
	waited, awaits bool
	lifts          []command
}

func (s *modelStay) isNamed(c command) bool {
	return s.shard == c.shard && s.connection == c.options["conn"]
}

// stayNamed returns the stay of a command if it may bring intervals, or else nil.
func (p *player) stayNamed(c command) *modelStay {
	if p.connected && p.stay.local && p.stay.isNamed(c) {
		return &p.stay
	}
	for i := range p.past.owing {
		if p.past.owing[i].isNamed(c) {
			return &p.past.owing[i]
		}
	}
	return nil
}

func (m *model) beginStay(p *player, c command, began time.Duration) {
	past := p.past
	var inherited []command
	if p.connected {
		m.end(c.identity, p.holder, p.connection)
		if p.stay.local && (p.holder != c.shard || c.options["local"] == "") {
			p.stay.displacedAt = m.now
			past.owing = append(past.owing, p.stay)
		} else if p.stay.local {
			inherited = p.stay.lifts
		}
	}
	past.owing = slices.DeleteFunc(past.owing, func(stay modelStay) bool { return stay.isNamed(c) || m.now-stay.displacedAt >= 90*time.Second })
	owed := len(past.owing) > 0
	*p = player{
		holder: c.shard, connection: c.options["conn"], mission: c.options["mission"], connected: true, since: m.now,
		marks: p.marks, intervals: p.intervals, past: past,
		stay: modelStay{shard: c.shard, connection: c.options["conn"], began: began, waited: owed, awaits: owed, lifts: inherited},
	}
}

// handOver adds to the answer of a connect what is worked out anew for each repeat.
func (m *model) handOver(p *player, c command, answer string) string {
	local := c.options["local"] != ""
	current := p.connected && p.stay.isNamed(c)
	if answer == "stale" || (local && !current) {
		return "stale"
	}
	if !current {
		return answer
	}
	pending := len(p.past.owing) > 0 && m.now-p.since < time.Second
	switch {
	case pending:
		answer += " pending"
	case len(p.past.owing) > 0:
		answer += " missed"
		p.stay.awaits = false
	case p.stay.waited:
		answer += " complete"
	}
	if !local {
		return answer
	}
	var open []string
	for key, interval := range p.intervals {
		if m.now < interval.closes && !pending {
			open = append(open, fmt.Sprintf("%s/%s%s%s/%v", key[0], key[1], key[2], key[3], interval.closes-m.now))
		}
	}
	slices.Sort(open)
	m.takeFrom(p, c, &p.stay)
	return strings.TrimSpace(answer + " " + labelled("open", strings.Join(open, ",")))
}

func (m *model) receiveHandover(p *player, c command) {
	if stay := p.stayNamed(c); stay != nil {
		m.takeFrom(p, c, stay)
		p.past.owing = slices.DeleteFunc(p.past.owing, func(stay modelStay) bool { return stay.isNamed(c) })
		p.stay.awaits = p.stay.awaits && len(p.past.owing) > 0
	}
}

func lifts(lift command, key [4]string) bool {
	for i, names := range [][2]string{{"target", "no_target"}, {"method", "no_method"}, {"on", "no_shard"}} {
		wanted := lift.options[names[0]]
		if (wanted != "" || lift.options[names[1]] != "") && wanted != key[i+1] {
			return false
		}
	}
	return lift.options["all"] != "" || lift.options["rpc"] == key[0]
}

// takeFrom merges what a command carries, unless stay is nil.
func (m *model) takeFrom(p *player, c command, stay *modelStay) {
	if stay == nil {
		return
	}
	for _, carried := range commaList(c.options["carry"]) {
		parts := strings.Split(carried, "/")
		key := [4]string{parts[0], parts[1]}
		if c.options["seen"] == "" && slices.ContainsFunc(stay.lifts, func(lift command) bool { return lifts(lift, key) }) {
			continue
		}
		left, _ := time.ParseDuration(parts[2])
		last := p.intervals[key]
		if last == nil || last.closes < m.now+left {
			survives := last != nil && m.now < last.closes && last.survives
			p.intervals[key] = &modelInterval{opens: m.now + left, closes: m.now + left, survives: survives}
		}
	}
}

func (m *model) lift(p *player, c command) string {
	intervals, marks := 0, len(p.marks)
	for key, interval := range p.intervals {
		if lifts(c, key) {
			delete(p.intervals, key)
			if m.now < interval.closes {
				intervals++
			}
		}
	}
	delete(p.marks, c.module)
	answer := fmt.Sprintf("intervals=%d marks=%d", intervals, marks-len(p.marks))
	for i := range p.past.owing {
		p.past.owing[i].lifts = append(p.past.owing[i].lifts, c)
	}
	if p.connected && p.stay.local {
		p.stay.lifts = append(p.stay.lifts, c)
		answer += " holder=" + p.holder
	}
	return answer
}
