package inbox

import (
	"encoding/binary"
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
)

func pack(messages []Message) (entries []entry) {
	for len(messages) > 0 {
		var next entry
		size := 0
		for next.messages < min(len(messages), messagesPerEntry) && size < entryBytes {
			size += messageHead + len(messages[next.messages].Body)
			next.messages++
		}
		next.body = make([]byte, 0, size)
		for _, message := range messages[:next.messages] {
			next.body = binary.BigEndian.AppendUint32(next.body, uint32(len(message.Body)))          //nolint:gosec // a few MiB at most
			next.body = binary.BigEndian.AppendUint32(next.body, uint32(message.TTL.Milliseconds())) //nolint:gosec // a day at most
			next.body = append(next.body, message.Body...)
			next.ttl = max(next.ttl, message.TTL)
		}
		entries = append(entries, next)
		messages = messages[next.messages:]
	}
	return entries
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
			messages = append(messages, Message{Body: body[messageHead:end:end], TTL: max(ttl-age, 0), Cursor: Cursor{e.id, left}})
		}
		body = body[end:]
	}
	return messages
}

// cut returns as much of the entry's start as fits.
func (e entry) cut(space usage) entry {
	size, count := 0, 0
	for ; count < min(e.messages, space.messages); count++ {
		next := size + messageHead + int(binary.BigEndian.Uint32(e.body[size:]))
		if next > space.bytes {
			break
		}
		size = next
	}
	e.messages = count
	e.body = e.body[:size]
	return e
}
