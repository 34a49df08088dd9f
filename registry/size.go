package registry

import "strings"

// A manifest within MaxDocumentBytes could still take gigabytes to read. The limits in this
// file prevent that.
const (
	// maxNodes bounds the keys and values of a file. The parser builds a tree with 160 bytes
	// for each, before anything can be validated. The densest real manifests have 900,000.
	maxNodes = 1 << 20
	// maxListEntries bounds all lists with the same name together, after aliases are expanded.
	maxListEntries = maxDefinitions
	// maxSearchedBytes is the largest text that is parsed again to find the line of a syntax error.
	maxSearchedBytes = 256 << 10
)

// checkSize refuses a text that could parse to more than maxNodes nodes.
func checkSize(text []byte) error {
	if mostNodes(text) > maxNodes {
		return refuse(LimitExceeded, "the manifest has too many values: the limit is about %d list entries and fields", maxNodes/2)
	}
	return nil
}

// mostNodes returns an upper bound for the nodes below the root of a YAML or JSON text, and
// its comments, which cost as much. The parser has no such limit, and no way to be stopped.
//
// Each node follows a punctuation mark, so it counts those. It also counts the marks inside
// strings and comments, and so no quoting can hide a node from it.
func mostNodes(text []byte) (nodes int) {
	// An entry counts as a key and a value, since {a, b} has both. prepaid is how many of
	// those the entry's colon need not count again: both in {a: b}, and one in [a: b],
	// where the entry is a mapping as well.
	prepaid := 0
	// inBraces is set only where no list can have begun since the last brace, and no string
	// or comment around that brace can have ended.
	inBraces := false
	inComment := false
	for i, char := range text {
		switch {
		case char == '{' || char == ',' && inBraces:
			nodes += 2
			prepaid = 2
			inBraces = true
		case char == '[' || char == ',' || char == '-' && (i+1 == len(text) || mayBeBlank(text[i+1])):
			nodes += 2
			prepaid = 1
			inBraces = false
		case char == ':':
			nodes += 2 - prepaid
			prepaid = 0
		case char == '?':
			nodes += 2
		case char == '}' || char == ']':
			prepaid = 0
			inBraces = false
		case char == '"' || char == '\'':
			inBraces = false
		case char == '#' && !inComment:
			nodes += 2
			inComment = true
		case char != ' ' && mayBeBlank(char):
			inBraces = false
			inComment = false
		}
	}
	return nodes
}

// mayBeBlank includes all bytes past ASCII, because YAML has line breaks there too.
func mayBeBlank(char byte) bool { return char <= ' ' || char >= 0x80 }

// countEntries adds the entries of a list to those of all lists with its name. It fails, and
// ends the reading, once they are too many.
func (v value) countEntries() (ok bool) {
	name := v.path[strings.LastIndexByte(v.path, '.')+1:]
	if v.reader.entries == nil {
		v.reader.entries = map[string]int{}
	}
	v.reader.entries[name] += len(v.node.Content)
	if v.reader.entries[name] <= maxListEntries {
		return true
	}
	v.fail(LimitExceeded, "expands past the limit of %d entries in all", maxListEntries)
	v.reader.budget = -1
	return false
}

// readingCost is what reading a scalar takes from the reader's budget. A long one takes more,
// or aliases could have a number of a million digits parsed a million times.
func readingCost(scalar string) int {
	const bytesPerValue = 16
	return 1 + max(0, len(scalar)-MaxTextBytes)/bytesPerValue
}
