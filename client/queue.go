package client

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/sending"
	"github.com/shardwarden/shardwarden/registry"
)

// Targets says whom a message is for. Its RPC's direction says which it may have.
type Targets struct {
	// Identities are players, on whichever shards hold them.
	Identities []string
	// Shards are the shards themselves or, for server_to_all_clients, all their players.
	Shards   []string
	Everyone bool

	ExceptIdentities, ExceptShards []string

	// TTL is how long the message may wait for them. Default five minutes.
	TTL time.Duration
}

// To returns the targets that are these players.
func To(identities ...string) Targets { return Targets{Identities: identities} }

// Queue schedules messages of one RPC and payload type. It is safe for concurrent
// use. All queues of a Messenger share one order.
type Queue[T any] struct {
	rpc       RPC[T]
	messenger *Messenger
}

// NewQueue returns a queue, which is meant to be kept.
func NewQueue[T any](m *Messenger, rpc RPC[T]) *Queue[T] {
	return &Queue[T]{rpc.withDefaults(), m}
}

// Schedule encodes value, and keeps it for the next [Messenger.Flush]. It does not
// wait. The error is a [*MessageError], and does not go to the hook.
func (q *Queue[T]) Schedule(value T, to Targets) (*Receipt, error) {
	message := &api.Message{
		RpcId: q.rpc.ID, Type: q.rpc.Type, Identities: slices.Clone(to.Identities), Shards: slices.Clone(to.Shards), Everyone: to.Everyone,
		ExcludeIdentities: slices.Clone(to.ExceptIdentities), ExcludeShards: slices.Clone(to.ExceptShards), TtlMs: milliseconds(to.TTL),
	}
	payload, err := q.rpc.Codec.Marshal(value)
	if err != nil {
		return nil, q.messenger.errorOf(message, ErrBadPayload, err)
	}
	receipt, failure := q.messenger.schedule(&outgoing{message: message, payload: payload}, q.rpc.Codec)
	if failure != nil {
		return nil, failure
	}
	return receipt, nil
}

// milliseconds keeps a time that is out of range so.
func milliseconds(d time.Duration) int32 {
	if d < 0 {
		return -1
	}
	return int32(math.Min(math.Ceil(d.Seconds()*1000), math.MaxInt32))
}

func (m *Messenger) schedule(out *outgoing, codec Codec) (*Receipt, *MessageError) {
	if _, plain := codec.(JSON); plain && utf8.Valid(out.payload) {
		out.message.Json = string(out.payload)
	} else {
		out.message.Payload = out.payload
	}
	// An id that the copy lacks may have been registered a moment ago.
	out.def = m.client.mirror.definition(out.message.GetRpcId())
	if reason, why := sending.Judge(out.def, out.message); reason != "" && reason != registry.Unregistered {
		return nil, m.errorOf(out.message, ErrRefused, api.Errorf(string(reason), "%s", why))
	}
	out.Receipt = &Receipt{done: make(chan struct{}), messenger: m}
	switch {
	case m.life.Err() != nil:
		return nil, m.errorOf(out.message, ErrRefused, errClosed())
	case !m.outbox.add(out):
		return nil, m.errorOf(out.message, ErrFull, fmt.Errorf("%d messages or %d MiB wait to be sent, which is the limit", maxQueued, maxQueuedBytes>>20))
	default:
		return out.Receipt, nil
	}
}

func (m *Messenger) errorOf(message *api.Message, fault Fault, cause error) *MessageError {
	from := Source{m.client.config.Shard, Stay{message.GetCall().GetSender().GetIdentity(), message.GetConnection()}}
	return &MessageError{Fault: fault, RPCID: message.GetRpcId(), Type: message.GetType(), From: from, Cause: cause}
}

// What became of a message for one target.
const (
	// Queued is in the inbox of the target's shard, or was served in process.
	Queued Outcome = "queued"
	// Held waits for a player in transit.
	Held    Outcome = "held"
	Offline Outcome = "offline"
	// Full found no room, and is not delivered.
	Full Outcome = "full"
)

// TargetOutcome is what became of a message for one player or shard.
type TargetOutcome struct {
	// Identity is empty if the target is Shard.
	Identity, Shard string
	Outcome         Outcome
}

// Receipt is the answer to a message, once there is one. It need not be looked at:
// failures also go to the error hook.
type Receipt struct {
	messenger *Messenger
	done      chan struct{}
	outcomes  []TargetOutcome
	err       error
}

// Done is closed once [Receipt.Wait] need not wait, unless the messenger ends first.
func (r *Receipt) Done() <-chan struct{} { return r.done }

// Wait returns an outcome for each target, the local ones first. After an error it
// has only those.
func (r *Receipt) Wait(ctx context.Context) ([]TargetOutcome, error) {
	select {
	case <-r.done:
	case <-ctx.Done():
	case <-r.messenger.life.Done():
	}
	select {
	case <-r.done:
		return r.outcomes, r.err
	default:
		return nil, withCause(ctx, fmt.Errorf("%w: no answer has come", ErrUnconfirmed))
	}
}
