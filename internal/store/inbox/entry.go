package inbox

import (
	"encoding/binary"
	"time"
)

// An entry holds letters that were posted together, which makes a batch cost Redis
// little more than one letter. Its body is, for each, the length of the letter's
// body and its life in milliseconds (32 bits each, big-endian), and then that body.
type entry struct {
	// id is when it was posted, in microseconds, and is unique in its box.
	id      int64
	letters int
	// life is that of its longest-lived letter.
	life time.Duration
	body []byte
}

const (
	letterHead      = 8
	lettersPerEntry = 256
	// entryBytes ends an entry. It may be passed by one letter.
	entryBytes = 64 << 10
)

func pack(letters []Letter) (entries []entry) {
	for len(letters) > 0 {
		var next entry
		size := 0
		for ; next.letters < min(len(letters), lettersPerEntry) && size < entryBytes; next.letters++ {
			size += letterHead + len(letters[next.letters].Body)
		}
		next.body = make([]byte, 0, size)
		for _, letter := range letters[:next.letters] {
			next.body = binary.BigEndian.AppendUint32(next.body, uint32(len(letter.Body)))           //nolint:gosec // a few MiB at most
			next.body = binary.BigEndian.AppendUint32(next.body, uint32(letter.Life.Milliseconds())) //nolint:gosec // a day at most
			next.body, next.life = append(next.body, letter.Body...), max(next.life, letter.Life)
		}
		entries, letters = append(entries, next), letters[next.letters:]
	}
	return entries
}

// unpack appends the letters that come after a cursor. What is missing from a
// damaged entry counts as expired, so that its box can still be read.
func (e entry) unpack(letters []Letter, after Cursor, now int64) []Letter {
	age := (time.Duration(max(now-e.id, 0)) * time.Microsecond).Truncate(time.Millisecond)
	for body, left := e.body, e.letters-1; left >= 0; left-- {
		if len(body) < letterHead || len(body) < letterHead+int(binary.BigEndian.Uint32(body)) {
			body = make([]byte, letterHead)
		}
		end, life := letterHead+int(binary.BigEndian.Uint32(body)), time.Duration(binary.BigEndian.Uint32(body[4:]))*time.Millisecond
		if e.id != after.entry || left < after.left {
			letters = append(letters, Letter{Body: body[letterHead:end:end], Life: max(life-age, 0), Cursor: Cursor{e.id, left}})
		}
		body = body[end:]
	}
	return letters
}

// cut returns as much of the entry's start as fits.
func (e entry) cut(space room) entry {
	size, count := 0, 0
	for ; count < min(e.letters, space.letters); count++ {
		next := size + letterHead + int(binary.BigEndian.Uint32(e.body[size:]))
		if next > space.bytes {
			break
		}
		size = next
	}
	e.letters, e.body = count, e.body[:size]
	return e
}
