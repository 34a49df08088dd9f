package wirejson

import (
	"slices"
	"strings"
)

// plain scans JSON that has no escapes, nulls or exponents. Once it has failed, its
// loops end and what it returns means nothing.
type plain struct {
	rest   string
	failed bool
}

func (p *plain) expect(truth bool) { p.failed = p.failed || !truth }

func (p *plain) skipSpace() {
	for p.rest != "" && (p.rest[0] == ' ' || p.rest[0] == '\n' || p.rest[0] == '\t' || p.rest[0] == '\r') {
		p.rest = p.rest[1:]
	}
}

// take passes word if it comes next.
func (p *plain) take(word string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, word)
	return found
}

// members yields the names of an object, each when its value comes next.
func (p *plain) members(yield func(name string) bool) {
	seen := make([]string, 0, 8)
	p.expect(p.take("{"))
	for more := !p.take("}"); more && !p.failed; more = p.more("}") {
		name := p.text()
		p.expect(p.take(":") && !slices.Contains(seen, name))
		if seen = append(seen, name); !yield(name) {
			return
		}
	}
}

// entries yields, before each value of a list, the number of those before it.
func (p *plain) entries(yield func(count int) bool) {
	p.expect(p.take("["))
	for count, more := 0, !p.take("]"); more && !p.failed && yield(count); count++ {
		more = p.more("]")
	}
}

func (p *plain) more(closer string) bool {
	if p.take(",") {
		return true
	}
	p.expect(p.take(closer))
	return false
}

func (p *plain) text() (text string) {
	p.expect(p.take(`"`))
	for i := range len(p.rest) {
		if next := p.rest[i]; next == '"' {
			text, p.rest = p.rest[:i], p.rest[i+1:]
			return text
		} else if next < ' ' || next == '\\' {
			break
		}
	}
	p.failed = true
	return ""
}

func (p *plain) truth() bool {
	if p.take("true") || p.take("1") {
		return true
	}
	p.expect(p.take("false") || p.take("0"))
	return false
}

func (p *plain) number() string {
	p.skipSpace()
	start := p.rest
	p.rest = strings.TrimPrefix(p.rest, "-")
	whole := p.digits()
	p.expect(len(whole) < 2 || whole[0] != '0')
	if fraction, found := strings.CutPrefix(p.rest, "."); found {
		p.rest = fraction
		p.digits()
	}
	return start[:len(start)-len(p.rest)]
}

func (p *plain) digits() (digits string) {
	count := 0
	for count < len(p.rest) && p.rest[count] >= '0' && p.rest[count] <= '9' {
		count++
	}
	p.expect(count > 0)
	digits, p.rest = p.rest[:count], p.rest[count:]
	return digits
}
