package history

import (
	"encoding/binary"
	"errors"
	"math"
	"time"
)

// This file reads and writes the packed formats that lua/tables.lua describes.

var errDamaged = errors.New("a record of the history is damaged")

//nolint:gosec // an update has few changes
func packUpdates(updates []*update) (packed []byte) {
	for _, u := range updates {
		packed = packNumber(packText(append(packed, byte(u.kind)), u.name), u.blamed)
		packed = binary.BigEndian.AppendUint16(packed, uint16(len(u.changes)))
		for _, c := range u.changes {
			packed = packNumber(packNumber(packed, c.age.Microseconds()), c.count)
			packed = packText(packText(packed, c.field), c.text)
		}
	}
	return packed
}

func packNumber(packed []byte, number int64) []byte {
	return binary.BigEndian.AppendUint64(packed, math.Float64bits(float64(number)))
}

func packText(packed []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint16(packed, uint16(len(text))), text...) //nolint:gosec // a few names long
}

// unpackTable leaves out the counts of a refusalWindow, which only the script needs.
func unpackTable(kind kind, stored string) (t table, _ error) {
	in := unpacker{rest: stored}
	if kind == refusalsOf && stored != "" {
		t.window.abuseAt = in.time()
		t.window.countedAt = in.time()
		in.take(8 * (windowSlots + len(rankedSteps)))
	}
	for in.rest != "" {
		t.rows = append(t.rows, row{first: in.time(), last: in.time(), count: in.number(), field: in.text(), text: in.text()})
	}
	return t, in.err
}

// An unpacker reads zeros once it has run out.
type unpacker struct {
	rest string
	err  error
}

func (u *unpacker) take(size int) (taken string) {
	if size > len(u.rest) {
		u.rest = string(make([]byte, size))
		u.err = errDamaged
	}
	taken = u.rest[:size]
	u.rest = u.rest[size:]
	return taken
}

func (u *unpacker) number() int64 {
	return int64(math.Float64frombits(binary.BigEndian.Uint64([]byte(u.take(8)))))
}

func (u *unpacker) time() time.Duration { return time.Duration(u.number()) * time.Microsecond }

func (u *unpacker) text() string { return u.take(int(binary.BigEndian.Uint16([]byte(u.take(2))))) }
