package bus

import (
	"encoding/json"
	"slices"

	"github.com/nats-io/nats.go"
)

// shardsPerWake keeps a wake-up below the 64 KiB that the embedded NATS takes, even if
// JSON escapes every byte of the longest names.
const shardsPerWake = 32

// A wakeUp tells other nodes which inboxes have new messages. It does not carry them.
type wakeUp struct {
	Node   string   `json:"node"`
	Shards []string `json:"shards"`
}

func (b *Bus) wakeSubject() string { return b.prefix + ".wake" }

// Wake tells every node, at most once, that node has added messages to these shards'
// inboxes. The list may also hold any other name that a request waits on. Unlike an
// event, a wake-up is not buffered while the connection is down.
func (b *Bus) Wake(node string, shards []string) error {
	if !b.Connected() {
		// Waiters also poll, so a late wake-up is useless, and events need the buffer.
		return nats.ErrConnectionReconnecting
	}
	for some := range slices.Chunk(shards, shardsPerWake) {
		body, err := json.Marshal(wakeUp{node, some})
		if err != nil {
			return err
		}
		if err := b.conn.Publish(b.wakeSubject(), body); err != nil {
			return err
		}
	}
	return nil
}

// OnWake calls handle for each [Bus.Wake], until the Bus closes.
func (b *Bus) OnWake(handle func(node string, shards []string)) error {
	_, err := b.subscribe(b.wakeSubject(), "", func(message *nats.Msg) {
		var wake wakeUp
		if err := json.Unmarshal(message.Data, &wake); err != nil {
			b.warn("dropped a wake-up", err)
			return
		}
		handle(wake.Node, wake.Shards)
	})
	return err
}
