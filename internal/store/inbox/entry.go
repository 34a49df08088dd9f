package inbox

import (
	"encoding/binary"
	"math"
	"time"
)

// An entry holds messages that were posted together, which makes a batch cost Redis
// little more than one message. Its body is, for each, the length of the message's
// body and its time to live in milliseconds (32 bits each, big-endian), and then that body.
type entry struct {
	// id is when it was posted, in microseconds, and is unique in its box.
	id       int64
	messages int
	// ttl is that of its longest-lived message.
	ttl  time.Duration
	body []byte
}

const (
	messageHead      = 8
	ttlOffset        = 4
	messagesPerEntry = 256
	// entryBytes ends an entry. One message may exceed it.
	entryBytes = 64 << 10
	// An entry is freed as a whole, so a time to live that differs by more ends it too.
	ttlSpread = time.Second
	// removedTTL marks a removed message, which keeps its place so that cursors stay valid.
	removedTTL = math.MaxUint32 * time.Millisecond
)

func (e entry) posted() time.Duration { return time.Duration(e.id) * time.Microsecond }

func pack(messages []Message) (entries []entry) {
	for len(messages) > 0 {
		var next entry
		size := 0
		for next.messages < min(len(messages), messagesPerEntry) && size < entryBytes {
			message := messages[next.messages]
			if (message.TTL - messages[0].TTL).Abs() > ttlSpread {
				break
			}
			size += messageHead + len(message.Body)
			next.messages++
		}
		next.body = make([]byte, 0, size)
		for _, message := range messages[:next.messages] {
			next.body = appendMessage(next.body, message)
			next.ttl = max(next.ttl, message.TTL)
		}
		entries = append(entries, next)
		messages = messages[next.messages:]
	}
	return entries
}

func appendMessage(body []byte, message Message) []byte {
	if message.Removed {
		message = Message{TTL: removedTTL}
	}
	body = binary.BigEndian.AppendUint32(body, uint32(len(message.Body)))          //nolint:gosec // a few MiB at most
	body = binary.BigEndian.AppendUint32(body, uint32(message.TTL.Milliseconds())) //nolint:gosec // at most removedTTL
	return append(body, message.Body...)
}

// unpack appends the messages that come after a cursor. What is missing from a
// damaged entry counts as expired, so that its box can still be read.
func (e entry) unpack(messages []Message, after Cursor, now int64) []Message {
	age := (time.Duration(max(now-e.id, 0)) * time.Microsecond).Truncate(time.Millisecond)
	body := e.body
	for left := e.messages - 1; left >= 0; left-- {
		if len(body) < messageHead || len(body) < messageHead+int(binary.BigEndian.Uint32(body)) {
			body = make([]byte, messageHead)
		}
		end := messageHead + int(binary.BigEndian.Uint32(body))
		ttl := time.Duration(binary.BigEndian.Uint32(body[ttlOffset:])) * time.Millisecond
		if e.id != after.entry || left < after.left {
			message := Message{Cursor: Cursor{e.id, left}, Removed: ttl == removedTTL}
			if !message.Removed {
				message.Body = body[messageHead:end:end]
				message.TTL = max(ttl-age, 0)
			}
			messages = append(messages, message)
		}
		body = body[end:]
	}
	return messages
}

// cut returns as much of the entry's start as fits.
func (e entry) cut(fits func(usage) bool) entry {
	size, count := 0, 0
	for ; count < e.messages; count++ {
		next := size + messageHead + int(binary.BigEndian.Uint32(e.body[size:]))
		if !fits(usage{count + 1, next}) {
			break
		}
		size = next
	}
	e.messages = count
	e.body = e.body[:size]
	return e
}
