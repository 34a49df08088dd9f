package connstate_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"
)

// A model is the rules in their plainest form. It shares no code with the
// backends, and answers the commands of a transcript.
type model struct {
	now     time.Duration
	players map[string]*player
	shards  map[string]*modelShard
	// endedAt is by identity, shard and connection.
	endedAt  map[[3]string]time.Duration
	receipts map[string]modelReceipt
}

type modelReceipt struct {
	answer string
	at     time.Duration
}

type player struct {
	holder, connection, mission string
	connected                   bool
	since, transitEnds          time.Duration
	marks                       map[string]string
	intervals                   map[[4]string]*modelInterval
	// late is set if the holder got the player after it had disconnected them.
	late bool
	stay modelStay
	// past is all that a logout leaves, beside intervals that survive it.
	past modelPast
}

type modelPast struct {
	leftShard string
	leftAt    time.Duration
	owing     []modelStay
}

type modelInterval struct {
	// The next call passes at opens, and a whole burst at closes.
	opens, closes, quietUntil time.Duration
	accepted                  []string // call ids, newest first
	survives                  bool
}

func newModel() *model {
	return &model{now: epoch, players: map[string]*player{}, shards: map[string]*modelShard{}, endedAt: map[[3]string]time.Duration{}, receipts: map[string]modelReceipt{}}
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
		m.now += span
		if span > 24*time.Hour {
			*m = *newModel()
		}
		return ""
	case "finish", "finish_all", "heartbeat":
		m.now += time.Millisecond
		defer func() { m.now += time.Millisecond }()
		return m.onShard(c)
	}
	name := cmp.Or(c.identity, "singleplayer on "+c.shard)
	if m.players[name] == nil {
		m.players[name] = &player{marks: map[string]string{}, intervals: map[[4]string]*modelInterval{}}
	}
	switch p := m.players[name]; c.verb {
	case "check":
		return m.check(p, c)
	case "take_back":
		return m.takeBack(p, c)
	case "locate":
		if p.holder == "" || p.late {
			return "nowhere"
		}
		return p.holder
	case "connect":
		return m.handOver(p, c, m.once(c, c.options["id"], func() string { return m.connect(p, c) }))
	case "disconnect":
		return m.once(c, c.options["id"], func() string { return m.disconnect(p, c) })
	case "opened":
		m.takeFrom(p, c, p.stayNamed(c))
		return ""
	case "lift":
		return m.once(c, c.options["id"], func() string { return m.lift(p, c) })
	case "should_send":
		return m.mark(p, c)
	default:
		return m.once(c, c.options["request"], func() string { return m.mark(p, c) })
	}
}

// once gives a request that is repeated within 30 seconds its first answer.
func (m *model) once(c command, requestID string, answer func() string) string {
	name := fmt.Sprintf("%q", []string{c.verb, c.shard, c.identity, c.module, c.options["conn"], c.options["rpc"], c.options["target"], c.options["all"], requestID})
	receipt, known := m.receipts[name]
	if requestID == "" || !known || m.now-receipt.at >= 30*time.Second {
		receipt = modelReceipt{answer(), m.now}
		m.receipts[name] = receipt
	}
	return receipt.answer
}

func (m *model) logOut(identity string, p *player) {
	m.end(identity, p.holder, p.connection)
	if p.connected {
		p.past.leftShard, p.past.leftAt = p.holder, m.now
	}
	p.clear()
}

func (p *player) clear() {
	maps.DeleteFunc(p.intervals, func(_ [4]string, interval *modelInterval) bool {
		interval.quietUntil = 0
		return !interval.survives
	})
	*p = player{marks: map[string]string{}, intervals: p.intervals, past: p.past}
}

func (m *model) changed(p *player, shard string) {
	if !p.connected && p.transitEnds == 0 && p.holder != shard {
		p.holder, p.since = shard, m.now
		p.late = p.past.leftShard == shard && m.now-p.past.leftAt < 10*time.Minute
	}
}

func (m *model) end(identity, shard, connection string) {
	m.endedAt[[3]string{identity, shard, connection}] = m.now
}

func (m *model) namesEnded(c command) bool {
	at, ended := m.endedAt[[3]string{c.identity, c.shard, c.options["conn"]}]
	return ended && c.options["conn"] != "" && m.now-at < 10*time.Minute
}

func keyOf(c command) [4]string {
	key := [4]string{c.options["rpc"], c.options["target"], c.options["method"]}
	if c.options["any_target"] != "" {
		key[1] = ""
	}
	if c.options["per_shard"] != "" {
		key[3] = c.shard
	}
	return key
}

func spanOf(c command, option string) time.Duration {
	span, _ := time.ParseDuration(c.options[option])
	return span
}

func (m *model) check(p *player, c command) string {
	key, accepted := keyOf(c), "accepted"
	if p.stay.awaits || (p.connected && p.stay.local) {
		accepted += " blind"
	}
	if p.connected && p.stay.local && p.holder != c.shard {
		accepted += " foreign"
	}
	last, id := cmp.Or(p.intervals[key], &modelInterval{}), c.options["id"]
	if m.now >= last.closes {
		last.closes, last.accepted = m.now, nil
	}
	switch {
	case id != "" && slices.Contains(last.accepted, id):
		return accepted
	case m.now >= last.opens:
		length := spanOf(c, "for")
		burst, _ := strconv.Atoi(cmp.Or(c.options["burst"], "1"))
		whole := time.Duration(burst)*length + spanOf(c, "tolerance")
		closes, ids := min(last.closes+length, m.now+whole), append([]string{id}, last.accepted...)
		p.intervals[key] = &modelInterval{closes - whole + length, closes, last.quietUntil, ids[:min(burst, len(ids))], c.options["survives"] != ""}
		m.changed(p, c.shard)
		return accepted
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
	began := m.now
	if c.options["resume"] != "" {
		began -= spanOf(c, "age")
		isNewer := (began != m.now && began > p.stay.began) || (c.options["local"] != "" && p.transitEnds != 0)
		if answer != "new" && answer != "unchanged" && !isNewer {
			return "stale"
		}
	}
	if answer != "unchanged" {
		m.beginStay(p, c, began)
	}
	p.stay.local = c.options["local"] != ""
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
		m.receiveHandover(p, c)
		return "stale"
	}
	if c.options["transfer"] == "" {
		m.logOut(c.identity, p)
		return "cleared"
	}
	m.end(c.identity, c.shard, p.connection)
	if p.stay.local {
		m.takeFrom(p, c, &p.stay)
	}
	p.connected, p.late, p.transitEnds, p.stay.began = false, false, m.now+2*time.Minute, p.since
	return "in_transit"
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

func (m *model) takeBack(p *player, c command) string {
	last := p.intervals[keyOf(c)]
	if last == nil || m.now >= last.closes || len(last.accepted) == 0 || last.accepted[0] != c.options["id"] {
		return ""
	}
	undone := spanOf(c, "for")
	if last.opens == last.closes {
		undone = last.closes - m.now
	}
	last.opens, last.closes, last.accepted = last.opens-undone, last.closes-undone, last.accepted[1:]
	return ""
}
