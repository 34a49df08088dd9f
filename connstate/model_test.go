package connstate_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A model is the rules in their plainest form. It shares no code with the
// backends, and answers the commands of a transcript.
type model struct {
	now     time.Duration
	players map[string]*player
	// endedAt is by identity, shard and connection; finishedAt by shard and mission.
	endedAt    map[[3]string]time.Duration
	finishedAt map[[2]string]time.Duration
}

type player struct {
	holder, connection, mission string
	connected                   bool
	since, transitEnds          time.Duration
	marks                       map[string]string
	intervals                   map[[4]string]*modelInterval
}

type modelInterval struct {
	// The next call passes at opens, and a whole burst at closes.
	opens, closes, quietUntil time.Duration
	accepted                  []string // call ids, newest first
	survives                  bool
}

func newModel() *model {
	return &model{players: map[string]*player{}, endedAt: map[[3]string]time.Duration{}, finishedAt: map[[2]string]time.Duration{}}
}

func (m *model) do(line string) string {
	c := parse(line)
	for _, p := range m.players {
		if p.transitEnds != 0 && m.now >= p.transitEnds {
			p.clear()
		}
		// A player whom nobody holds is forgotten with the last interval, warnings and all.
		isOpen := func(interval *modelInterval) bool { return m.now < interval.closes }
		if p.holder == "" && !slices.ContainsFunc(slices.Collect(maps.Values(p.intervals)), isOpen) {
			clear(p.intervals)
		}
	}
	switch c.verb {
	case "wait":
		span, _ := time.ParseDuration(c.shard)
		if m.now += span; span > 24*time.Hour {
			*m = *newModel()
		}
		return ""
	case "finish", "finish_all":
		return m.finish(c)
	}
	name := cmp.Or(c.identity, "singleplayer on "+c.shard)
	if m.players[name] == nil {
		m.players[name] = &player{marks: map[string]string{}, intervals: map[[4]string]*modelInterval{}}
	}
	switch p := m.players[name]; c.verb {
	case "check":
		return m.check(p, c)
	case "connect":
		return m.connect(p, c)
	case "disconnect":
		return m.disconnect(p, c)
	default:
		return m.mark(p, c)
	}
}

func (p *player) clear() {
	maps.DeleteFunc(p.intervals, func(_ [4]string, interval *modelInterval) bool {
		interval.quietUntil = 0
		return !interval.survives
	})
	*p = player{marks: map[string]string{}, intervals: p.intervals}
}

func (m *model) changed(p *player, shard string) {
	if !p.connected && p.transitEnds == 0 && p.holder != shard {
		p.holder, p.since = shard, m.now
	}
}

func (m *model) end(identity, shard, connection string) {
	m.endedAt[[3]string{identity, shard, connection}] = m.now
}

func (m *model) namesEnded(c command) bool {
	at, ended := m.endedAt[[3]string{c.identity, c.shard, c.options["conn"]}]
	return ended && c.options["conn"] != "" && m.now-at < 10*time.Minute
}

func (m *model) check(p *player, c command) string {
	key := [4]string{c.options["rpc"], c.options["target"], c.options["method"]}
	if c.options["any_target"] != "" {
		key[1] = ""
	}
	if c.options["per_shard"] != "" {
		key[3] = c.shard
	}
	last, id := cmp.Or(p.intervals[key], &modelInterval{}), c.options["id"]
	if m.now >= last.closes {
		last.closes, last.accepted = m.now, nil
	}
	switch {
	case id != "" && slices.Contains(last.accepted, id):
		return "accepted"
	case m.now >= last.opens:
		length, _ := time.ParseDuration(c.options["for"])
		burst, _ := strconv.Atoi(cmp.Or(c.options["burst"], "1"))
		whole := time.Duration(burst) * length
		closes, accepted := min(last.closes+length, m.now+whole), append([]string{id}, last.accepted...)
		p.intervals[key] = &modelInterval{closes - whole + length, closes, last.quietUntil, accepted[:min(burst, len(accepted))], c.options["survives"] != ""}
		m.changed(p, c.shard)
		return "accepted"
	case m.now < last.quietUntil:
		return fmt.Sprint("limited ", last.opens-m.now)
	default:
		last.quietUntil = m.now + 5*time.Second
		return fmt.Sprint("limited ", last.opens-m.now, " warn")
	}
}

func (m *model) connect(p *player, c command) string {
	connection, answer, keepMarks := c.options["conn"], "reconnected", false
	switch {
	case m.namesEnded(c):
		return "stale"
	case p.transitEnds != 0 || (p.connected && p.holder != c.shard):
		answer, keepMarks = "moved from="+p.holder, c.options["fresh"] == ""
	case !p.connected:
		answer = "new"
	case connection != "" && connection == p.connection:
		answer, keepMarks = "unchanged", true
	}
	if answer != "unchanged" {
		if p.connected {
			m.end(c.identity, p.holder, p.connection)
		}
		*p = player{c.shard, connection, c.options["mission"], true, m.now, 0, p.marks, p.intervals}
	}
	if !keepMarks {
		clear(p.marks)
	}
	module := c.options["claim"]
	if _, marked := p.marks[module]; module != "" && !marked {
		p.marks[module] = ""
		answer += " send=" + module
	}
	return answer
}

func (m *model) disconnect(p *player, c command) string {
	named := c.options["conn"]
	if p.holder != c.shard || p.transitEnds != 0 || (named != "" && named != p.connection) {
		m.end(c.identity, c.shard, named)
		return "stale"
	}
	m.end(c.identity, c.shard, p.connection)
	if c.options["transfer"] != "" {
		p.connected, p.transitEnds = false, m.now+2*time.Minute
		return "in_transit"
	}
	p.clear()
	return "cleared"
}

func (m *model) mark(p *player, c command) string {
	named, id := c.options["conn"], c.options["id"]
	if m.namesEnded(c) || (p.connected && (p.holder != c.shard || (named != "" && named != p.connection))) {
		return "stale"
	}
	winner, marked := p.marks[c.module]
	if !marked && (c.verb == "claim" || c.verb == "mark_sent") {
		p.marks[c.module] = id
		m.changed(p, c.shard)
	}
	if marked && c.verb == "release" && (id == "" || id == winner) {
		delete(p.marks, c.module)
		m.changed(p, c.shard)
	}
	if (c.verb == "should_send" && !marked) || (c.verb == "claim" && (!marked || (id != "" && id == winner))) {
		return "send"
	}
	return "ok"
}

func (m *model) finish(c command) string {
	m.now += time.Millisecond
	mission := c.options["mission"]
	run := [2]string{c.shard, mission}
	if m.finishedAt[run] == 0 || mission == "" {
		m.finishedAt[run] = m.now
	}
	cleared := 0
	for identity, p := range m.players {
		held := p.holder != "" && p.transitEnds == 0 && (p.holder == c.shard || strings.HasSuffix(c.verb, "_all"))
		if held && (mission == "" || mission == p.mission || (p.mission == "" && p.since < m.finishedAt[run])) {
			m.end(identity, p.holder, p.connection)
			p.clear()
			cleared++
		}
	}
	m.now += time.Millisecond
	return fmt.Sprint("cleared=", cleared)
}
