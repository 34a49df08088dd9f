package enforce

import (
	"fmt"
	"strings"

	"github.com/shardwarden/shardwarden/registry"
)

// A place is a line of a file.
type place struct {
	*file
	line int32
}

func (p place) String() string {
	return fmt.Sprintf("%s:%d", p.path, p.line)
}

func (p place) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s", p, fmt.Sprintf(format, args...))
}

const (
	maxFindings     = 200
	maxFindingBytes = 1000
)

// findings are messages for the user: each once, and not without end.
type findings struct {
	lines []string
	seen  map[string]bool
}

func (f *findings) add(at place, format string, args ...any) {
	f.addError(at.errorf(format, args...))
}

func (f *findings) addError(err error) {
	if len(f.lines) > maxFindings {
		return
	}
	line := err.Error()
	if len(line) > maxFindingBytes {
		line = strings.ToValidUTF8(line[:maxFindingBytes], "") + "..."
	}
	if f.seen[line] {
		return
	}
	if len(f.lines) == maxFindings {
		line = fmt.Sprintf("only the first %d are listed", maxFindings)
	}
	if f.seen == nil {
		f.seen = map[string]bool{}
	}
	f.lines, f.seen[line] = append(f.lines, line), true
}

// refusal is nil if nothing was found.
func (f *findings) refusal() error {
	if len(f.lines) == 0 {
		return nil
	}
	refusal := &registry.Refusal{}
	for _, line := range f.lines {
		refusal.Conflicts = append(refusal.Conflicts, registry.Conflict{Code: registry.InvalidArgument, Message: line})
	}
	return refusal
}
