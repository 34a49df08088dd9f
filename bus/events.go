package bus

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
)

// Kind says what happened. It is the last word of the event's subject.
type Kind string

// The kinds.
const (
	Disconnect    Kind = "disconnect"
	Move          Kind = "move"
	MissionFinish Kind = "mission_finish"
	// Clear says that an operator has lifted intervals or marks of an identity.
	Clear Kind = "clear"
	Abuse Kind = "abuse"
)

// Event is something that the cluster has carried out. Each kind uses the
// fields that fieldsOf gives it.
type Event struct {
	Kind        Kind   `json:"-"`
	Node        string `json:"node"`
	Shard       string `json:"shard"`
	Identity    string `json:"identity"`
	Connection  string `json:"connection"`
	Mission     string `json:"mission"`
	Transfer    bool   `json:"transfer"`
	FreshClient bool   `json:"fresh_client"`
	FromShard   string `json:"from_shard"`
	All         bool   `json:"all"`
	Cleared     int32  `json:"cleared"`
	Cause       string `json:"cause"`
	Refusals    int32  `json:"refusals"`
	Reason      string `json:"reason"`
	RPCID       int32  `json:"rpc_id"`
}

// fieldsOf returns all the fields of an event's kind, also the false and empty.
func fieldsOf(e *Event) map[string]any {
	fields := map[string]any{"node": e.Node, "shard": e.Shard}
	switch e.Kind {
	case Disconnect:
		fields["identity"], fields["connection"], fields["transfer"] = e.Identity, e.Connection, e.Transfer
	case Move:
		fields["identity"], fields["connection"], fields["mission"] = e.Identity, e.Connection, e.Mission
		fields["fresh_client"], fields["from_shard"] = e.FreshClient, e.FromShard
	case MissionFinish:
		fields["mission"], fields["all"], fields["cleared"], fields["cause"] = e.Mission, e.All, e.Cleared, e.Cause
	case Clear:
		fields["identity"] = e.Identity
	case Abuse:
		fields["identity"], fields["refusals"], fields["reason"], fields["rpc_id"] = e.Identity, e.Refusals, e.Reason, e.RPCID
	}
	return fields
}

// Publish sends event to every node and listener, at most once. While the
// connection is down, events wait in a bounded buffer.
func (b *Bus) Publish(event Event) error {
	body, err := json.Marshal(fieldsOf(&event))
	if err != nil {
		return err
	}
	return b.conn.Publish(b.prefix+".events."+string(event.Kind), body)
}

// Subscribe calls hear for each event, one at a time, until the Bus closes.
// Events that cannot be read are dropped.
func (b *Bus) Subscribe(hear func(Event)) error {
	_, err := b.subscribe(b.prefix+".events.*", "", func(message *nats.Msg) {
		event, err := decodeEvent(message.Subject, message.Data)
		if err != nil {
			b.warn("dropped a message", err)
			return
		}
		hear(event)
	})
	return err
}

// decodeEvent lets unknown kinds and fields pass: a newer node may send them.
func decodeEvent(subject string, body []byte) (Event, error) {
	event := Event{Kind: Kind(subject[strings.LastIndexByte(subject, '.')+1:])}
	if err := json.Unmarshal(body, &event); err != nil {
		return event, fmt.Errorf("on %q: %w", subject, err)
	}
	return event, nil
}
