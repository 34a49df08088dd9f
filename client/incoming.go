package client

import (
	"context"
	"errors"
	"slices"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

// Incoming is an RPC that a game client has sent to this shard.
type Incoming struct {
	// Call holds the engine's facts. Its RPCID is the id of the handler.
	Call    registry.Call
	Type    string
	Payload []byte

	// To lists players to pass it on to, which its definition must allow with relay.
	To []string
	// ForShard has it handled for this shard too. Without To, it always is.
	ForShard bool
}

// Accept judges a call, and only if it is accepted decodes its payload. What is for
// this shard then goes to its handler. What is for players goes with the next
// [Messenger.Flush], as the bytes that came, and is not judged again.
//
// The error is a [*MessageError] about an accepted call, and also goes to the hook.
// Accept keeps no reference to in.
func (m *Messenger) Accept(ctx context.Context, in *Incoming) (Verdict, error) {
	verdict := m.client.Check(ctx, &in.Call)
	if !verdict.Accepted {
		return verdict, nil
	}
	if err := m.admit(in); err != nil {
		return verdict, m.fail(err)
	}
	return verdict, nil
}

func (m *Messenger) admit(in *Incoming) *MessageError {
	id, identity := in.Call.RPCID, in.Call.Sender.Identity
	stay, _ := m.client.session.find(identity)
	a := &arrival{payload: slices.Clone(in.Payload), Delivery: &api.Delivery{
		RpcId: id, Type: in.Type, Origin: m.client.config.Shard, Sender: identity, Connection: stay.Connection, ForShard: true,
	}}
	if err := m.decode(a); err != nil {
		return err
	}
	if m.reading.Err() != nil {
		return a.errorOf(ErrRefused, errClosed())
	}
	if len(in.To) > 0 {
		message := &api.Message{
			RpcId: id, Type: in.Type, Identities: slices.Clone(in.To),
			Call: &api.Call{RpcId: id, Sender: &api.Sender{Identity: identity}}, Checked: true, Connection: stay.Connection,
		}
		if _, err := m.schedule(&outgoing{message: message, payload: a.payload, receiver: a.receiver, value: a.value}, a.receiver.codec()); err != nil {
			return err
		}
	}
	if (in.ForShard || len(in.To) == 0) && !m.inbox.serveLocally(a) {
		return a.errorOf(ErrFull, errNotHandled)
	}
	return nil
}

var errNotHandled = errors.New("too many messages wait for this shard's handlers")
