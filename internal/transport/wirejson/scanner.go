package wirejson

import (
	"slices"
	"strings"
)

// A scanner reads simple JSON: no escapes, nulls or exponents. Once it has failed, its
// loops end and its results are meaningless.
type scanner struct {
	rest   string
	failed bool
}

func (s *scanner) expect(condition bool) { s.failed = s.failed || !condition }

func (s *scanner) skipSpace() {
	for s.rest != "" && (s.rest[0] == ' ' || s.rest[0] == '\n' || s.rest[0] == '\t' || s.rest[0] == '\r') {
		s.rest = s.rest[1:]
	}
}

// accept consumes word if it comes next.
func (s *scanner) accept(word string) (found bool) {
	s.skipSpace()
	s.rest, found = strings.CutPrefix(s.rest, word)
	return found
}

// members yields the names of an object, each when its value comes next.
func (s *scanner) members(yield func(name string) bool) {
	seen := make([]string, 0, 8)
	s.expect(s.accept("{"))
	more := !s.accept("}")
	for more && !s.failed {
		name := s.text()
		s.expect(s.accept(":") && !slices.Contains(seen, name))
		seen = append(seen, name)
		if !yield(name) {
			return
		}
		more = s.more("}")
	}
}

// entries yields the index of each list entry, when its value comes next.
func (s *scanner) entries(yield func(index int) bool) {
	s.expect(s.accept("["))
	more := !s.accept("]")
	for index := 0; more && !s.failed; index++ {
		if !yield(index) {
			return
		}
		more = s.more("]")
	}
}

// more consumes a comma and returns true, or consumes closer and returns false.
func (s *scanner) more(closer string) bool {
	if s.accept(",") {
		return true
	}
	s.expect(s.accept(closer))
	return false
}

func (s *scanner) text() (text string) {
	s.expect(s.accept(`"`))
	for i := range len(s.rest) {
		if next := s.rest[i]; next == '"' {
			text = s.rest[:i]
			s.rest = s.rest[i+1:]
			return text
		} else if next < ' ' || next == '\\' {
			break
		}
	}
	s.failed = true
	return ""
}

func (s *scanner) boolean() bool {
	if s.accept("true") || s.accept("1") {
		return true
	}
	s.expect(s.accept("false") || s.accept("0"))
	return false
}

func (s *scanner) number() string {
	s.skipSpace()
	start := s.rest
	s.rest = strings.TrimPrefix(s.rest, "-")
	whole := s.digits()
	s.expect(len(whole) < 2 || whole[0] != '0')
	if fraction, found := strings.CutPrefix(s.rest, "."); found {
		s.rest = fraction
		s.digits()
	}
	return start[:len(start)-len(s.rest)]
}

func (s *scanner) digits() (digits string) {
	count := 0
	for count < len(s.rest) && s.rest[count] >= '0' && s.rest[count] <= '9' {
		count++
	}
	s.expect(count > 0)
	digits = s.rest[:count]
	s.rest = s.rest[count:]
	return digits
}
