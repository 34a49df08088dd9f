package inbox

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Cursor is the place of a message in its box. The zero Cursor is before them all.
type Cursor struct {
	entry int64
	// left counts the messages that follow in the same entry.
	left int
}

// ParseCursor is the inverse of [Cursor.String].
func ParseCursor(text string) (Cursor, error) {
	if text == "" {
		return Cursor{}, nil
	}
	entryText, leftText, _ := strings.Cut(text, "-")
	entry, entryErr := strconv.ParseUint(entryText, 10, 53) // what Lua counts exactly
	left, leftErr := strconv.ParseUint(leftText, 10, 8)
	if entryErr != nil || leftErr != nil || entry == 0 {
		return Cursor{}, fmt.Errorf("%.64q is not a cursor that a node gave out", text)
	}
	return Cursor{int64(entry), int(left)}, nil //nolint:gosec // of 53 and 8 bits
}

func (c Cursor) String() string {
	if c.entry == 0 {
		return ""
	}
	var scratch [24]byte
	return string(strconv.AppendInt(append(strconv.AppendInt(scratch[:0], c.entry, 10), '-'), int64(c.left), 10))
}

// Compare orders cursors as their messages stand in the box.
func (c Cursor) Compare(other Cursor) int {
	return cmp.Or(cmp.Compare(c.entry, other.entry), cmp.Compare(other.left, c.left))
}

// Before returns a cursor after which c's message is the next.
func (c Cursor) Before() Cursor { return Cursor{c.entry, c.left + 1} }

// Posted returns when c's message was posted, on the backend's clock.
func (c Cursor) Posted() time.Duration { return time.Duration(c.entry) * time.Microsecond }

// lastWhole returns the id up to which entries have no message after c.
func (c Cursor) lastWhole() int64 {
	if c.left > 0 {
		return c.entry - 1
	}
	return c.entry
}
