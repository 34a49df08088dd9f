package wirejson

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/shardwarden/shardwarden/registry"
)

// notFinite is the valid number that stands in for each of notFiniteWords.
const notFinite = "9e9999"

// notFiniteWords are in any letter case. A word comes before those that are its prefix.
var notFiniteWords = [][]byte{[]byte("infinity"), []byte("inf"), []byte("nan(ind)"), []byte("nan")}

// readWithRepair calls read with the body. If that is not valid JSON, it tries once more with
// the repaired body. The error is the most helpful one for the caller.
func readWithRepair(body []byte, read func(body []byte, repaired bool) error) error {
	err := read(body, false)
	if isSyntaxError(err) {
		if repaired, ok := repair(body); ok {
			// Keep a first syntax error, since its offset is true of the body that was sent.
			if second := read(repaired, true); !isSyntaxError(second) {
				err = second
			}
		}
	}
	if err != nil {
		return explain(body, err)
	}
	return nil
}

func isSyntaxError(err error) bool {
	_, is := errors.AsType[*jsontext.SyntacticError](err)
	return is
}

// repair mends the invalid JSON that players can make an engine write, and that would fail
// everyone's batch. Godot and Unity write a coordinate that is not finite as a bare word.
// In a string, Godot writes \v, and leaves most other control characters unescaped.
//
// It is not ok if there was nothing to mend, or if the result is over the limit.
func repair(body []byte) (_ []byte, ok bool) {
	out := make([]byte, 0, len(body))
	inString := false
	for rest := body; len(rest) > 0; {
		size := 1
		replacement := ""
		switch {
		case rest[0] == '"':
			inString = !inString
		case !inString:
			if word := notFiniteWordAt(rest); word != nil {
				size = len(word)
				replacement = notFinite
			}
		case bytes.HasPrefix(rest, []byte(`\v`)):
			size = 2
			replacement = `\u000b`
		case rest[0] == '\\':
			size = min(2, len(rest))
		case rest[0] < ' ':
			replacement = fmt.Sprintf(`\u%04x`, rest[0])
		}
		if replacement == "" {
			out = append(out, rest[:size]...)
		} else {
			out = append(out, replacement...)
			ok = true
		}
		if len(out) > registry.MaxDocumentBytes {
			return nil, false
		}
		rest = rest[size:]
	}
	return out, ok
}

// notFiniteWordAt returns the word that text starts with, or nil.
func notFiniteWordAt(text []byte) []byte {
	for _, word := range notFiniteWords {
		if len(text) >= len(word) && bytes.EqualFold(text[:len(word)], word) {
			return word
		}
	}
	return nil
}
