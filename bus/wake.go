package bus

import (
	"encoding/json"
	"slices"

	"github.com/nats-io/nats.go"
)

// shardsPerWake keeps a wake-up below the 64 KiB that the embedded NATS takes, even if
// JSON escapes every byte of the longest names.
const shardsPerWake = 32

// A wakeUp says that inboxes have mail. It is for nodes alone, and carries none.
type wakeUp struct {
	Node   string   `json:"node"`
	Shards []string `json:"shards"`
}

func (b *Bus) wakeSubject() string { return b.prefix + ".wake" }

// Wake tells every node, at most once, that node has filled these shards' inboxes. A
// node may also pass other names that requests wait for.
func (b *Bus) Wake(node string, shards []string) error {
	if !b.Connected() {
		return nats.ErrConnectionReconnecting // by then the readers have looked, and events need the buffer
	}
	for some := range slices.Chunk(shards, shardsPerWake) {
		body, err := json.Marshal(wakeUp{node, some})
		if err == nil {
			err = b.conn.Publish(b.wakeSubject(), body)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// OnWake calls hear for each [Bus.Wake], until the Bus closes.
func (b *Bus) OnWake(hear func(node string, shards []string)) error {
	_, err := b.subscribe(b.wakeSubject(), "", func(message *nats.Msg) {
		var wake wakeUp
		if err := json.Unmarshal(message.Data, &wake); err != nil {
			b.warn("dropped a wake-up", err)
			return
		}
		hear(wake.Node, wake.Shards)
	})
	return err
}
