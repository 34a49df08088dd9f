package inbox

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const never = time.Duration(math.MaxInt64)

// A memoryBox is one box of the memory backend.
type memoryBox struct {
	entries []memoryEntry
	used    usage
	done    Cursor
	// newest is the id of the last entry that was added, which may have expired since.
	newest int64
	// No entry expires before soonest. listedAt is when the box was last listed as stalled.
	soonest, listedAt time.Duration
}

type memoryEntry struct {
	entry
	// bytes is the size that it was posted with, and remaining counts the messages that are not removed.
	bytes, remaining int
	// isMail is set if its messages count as lost when they expire.
	isMail bool
}

func (e memoryEntry) expires() time.Duration { return e.posted() + e.ttl }

func (b *memoryBox) size() int { return b.used.bytes + len(b.entries)*overhead }

func (b *memoryBox) add(e entry, isMail bool) {
	added := memoryEntry{entry: e, bytes: len(e.body), remaining: e.messages, isMail: isMail}
	b.entries = append(b.entries, added)
	b.used = b.used.plus(usage{e.messages, added.bytes})
	b.newest = e.id
	b.soonest = min(b.soonest, added.expires())
}

func (b *memoryBox) countAsGone(e memoryEntry) {
	b.used = b.used.plus(usage{-e.messages, -e.bytes})
}

func (b *memoryBox) find(id int64) (index int, found bool) {
	return slices.BinarySearchFunc(b.entries, id, func(e memoryEntry, id int64) int { return cmp.Compare(e.id, id) })
}

// unacknowledged counts the messages at the end of an entry that are not acknowledged.
func (b *memoryBox) unacknowledged(e memoryEntry) int {
	if e.id == b.done.entry {
		return b.done.left
	}
	return e.messages
}

func (b *memoryBox) acknowledge(done Cursor) {
	if done.entry <= b.newest && done.Compare(b.done) > 0 {
		b.done = done
	}
	count, _ := b.find(b.done.lastWhole() + 1)
	for _, e := range b.entries[:count] {
		b.countAsGone(e)
	}
	clear(b.entries[:count]) // for the garbage collector
	b.entries = b.entries[count:]
}

func (b *memoryBox) read(from int64, messages int) (entries []entry) {
	if from > b.newest+1 {
		from = 0
	}
	first, _ := b.find(from)
	bytes := pageBytes
	for i, e := range b.entries[first:] {
		if messages <= 0 || bytes <= 0 {
			break
		}
		entries = append(entries, e.entry)
		bytes -= len(e.body)
		if i == 0 {
			messages-- // all its others may have been read
		} else {
			messages -= e.messages
		}
	}
	return entries
}

// dropExpired removes the entries that had expired at the given time, and counts the messages
// that somebody still waited for.
func (b *memoryBox) dropExpired(at time.Duration) (undelivered int) {
	if at < b.soonest {
		return 0
	}
	b.soonest = never
	b.entries = slices.DeleteFunc(b.entries, func(e memoryEntry) bool {
		if at < e.expires() {
			b.soonest = min(b.soonest, e.expires())
			return false
		}
		if e.isMail {
			undelivered += min(e.remaining, b.unacknowledged(e))
		}
		b.countAsGone(e)
		return true
	})
	return undelivered
}

// revise takes new bodies by entry, and then by the messages that are left in it.
func (b *memoryBox) revise(bodies map[int64]map[int][]byte) {
	for id, changed := range bodies {
		i, found := b.find(id)
		if !found {
			continue
		}
		e := &b.entries[i]
		messages := e.unpack(nil, Cursor{}, e.id) // at age 0, so with their whole time to live
		e.body = nil
		e.remaining = 0
		for _, message := range messages {
			left := message.Cursor.left
			body, isChanged := changed[left]
			if isChanged {
				message.Body = body
			}
			message.Removed = message.Removed || (isChanged && len(body) == 0) || left >= b.unacknowledged(*e)
			if !message.Removed {
				e.remaining++
			}
			e.body = appendMessage(e.body, message)
		}
		if e.remaining == 0 {
			b.countAsGone(*e)
		}
	}
	b.entries = slices.DeleteFunc(b.entries, func(e memoryEntry) bool { return e.remaining == 0 })
}
