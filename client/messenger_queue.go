package client

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/failover"
	"github.com/shardwarden/shardwarden/internal/shared/sending"
	"github.com/shardwarden/shardwarden/registry"
)

// Targets says whom a message is for. The direction of its RPC decides which kinds of
// target it may have.
type Targets struct {
	// Identities are players, on whichever shards hold them.
	Identities []string
	// Shards are the shards themselves or, for a server_to_all_clients RPC, all their players.
	Shards []string
	// Everyone is all players on all shards. Only a server_to_all_clients RPC may have it.
	Everyone bool

	ExceptIdentities, ExceptShards []string

	// TTL is how long the message may wait for its targets. The default is five minutes.
	TTL time.Duration
}

// To returns the Targets that name these players.
func To(identities ...string) Targets { return Targets{Identities: identities} }

// Queue schedules messages of one RPC and payload type. It is safe for concurrent
// use. The messages of all queues of a Messenger are sent in one order.
type Queue[T any] struct {
	rpc       RPC[T]
	messenger *Messenger
}

// NewQueue returns a queue for one RPC. Create it once, and keep it.
func NewQueue[T any](m *Messenger, rpc RPC[T]) *Queue[T] {
	return &Queue[T]{rpc.withDefaults(), m}
}

// Schedule encodes value, and keeps it for the next [Messenger.Flush]. It does not
// wait. The error is a [*MessageError], and does not go to OnError.
func (q *Queue[T]) Schedule(value T, to Targets) (*Receipt, error) {
	message := &api.Message{
		RpcId: q.rpc.ID, Type: q.rpc.Type, Identities: slices.Clone(to.Identities), Shards: slices.Clone(to.Shards), Everyone: to.Everyone,
		ExcludeIdentities: slices.Clone(to.ExceptIdentities), ExcludeShards: slices.Clone(to.ExceptShards), TtlMs: ttlMS(to.TTL),
	}
	payload, err := q.rpc.Codec.Marshal(value)
	if err != nil {
		return nil, q.messenger.errorOf(message, ErrBadPayload, err)
	}
	out := &outgoing{message: message, payload: payload}
	if err := q.messenger.schedule(out, q.rpc.Codec); err != nil {
		return nil, err
	}
	return out.Receipt, nil
}

// ttlMS converts to milliseconds. A negative or too long duration gives a value that is
// invalid too, so that validation refuses the message.
func ttlMS(d time.Duration) int32 {
	if d < 0 {
		return -1
	}
	return int32(math.Min(math.Ceil(d.Seconds()*1000), math.MaxInt32))
}

// schedule validates a message, gives it a Receipt, and adds it to the outbox.
func (m *Messenger) schedule(out *outgoing, codec Codec) *MessageError {
	if _, isJSON := codec.(JSON); isJSON && utf8.Valid(out.payload) {
		out.message.Json = string(out.payload)
	} else {
		out.message.Payload = out.payload
	}
	out.def = m.client.mirror.definition(out.message.GetRpcId())
	reason, why := sending.Judge(out.def, out.message)
	// An id that the copy of the registry lacks may have been registered a moment ago.
	if reason != "" && reason != registry.Unregistered {
		return m.errorOf(out.message, ErrRefused, api.Errorf(string(reason), "%s", why))
	}
	if m.life.Err() != nil {
		return m.errorOf(out.message, ErrRefused, failover.ClosedError())
	}
	out.Receipt = &Receipt{done: make(chan struct{}), messenger: m}
	hadRoom := m.outbox.add(out)
	if !hadRoom {
		cause := fmt.Errorf("%d messages or %d MiB wait to be sent, which is the limit", maxQueuedMessages, maxQueuedBytes>>20)
		return m.errorOf(out.message, ErrFull, cause)
	}
	return nil
}

func (m *Messenger) errorOf(message *api.Message, fault Fault, cause error) *MessageError {
	from := Source{m.client.config.Shard, Stay{message.GetCall().GetSender().GetIdentity(), message.GetConnection()}}
	return &MessageError{Fault: fault, RPCID: message.GetRpcId(), Type: message.GetType(), From: from, Cause: cause}
}

// The outcomes of a message, for one target.
const (
	// Queued means that the message is in the inbox of the target's shard, or was delivered
	// in process.
	Queued Outcome = "queued"
	// Held means that it waits for a player who is in transit.
	Held Outcome = "held"
	// Offline means that the target is not online. The message is not delivered.
	Offline Outcome = "offline"
	// Full means that there was no room. The message is not delivered.
	Full Outcome = "full"
)

// TargetOutcome is what became of a message for one player or shard.
type TargetOutcome struct {
	// Identity is empty if the target is Shard.
	Identity, Shard string
	Outcome         Outcome
}

// Receipt will hold the result of sending a message. A sender may ignore it, since failures
// also go to OnError.
type Receipt struct {
	messenger *Messenger
	done      chan struct{}
	outcomes  []TargetOutcome
	err       error
}

// Done returns a channel that closes when the result is there. It may never close if the
// Messenger ends first.
func (r *Receipt) Done() <-chan struct{} { return r.done }

// Wait waits for the result, and returns an outcome for each target, those on this shard first.
// If sending has failed, it returns only those, with the error. If ctx or the Messenger ends
// first, the error is [ErrUnconfirmed].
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
		return nil, failover.WithContextError(ctx, fmt.Errorf("%w: no answer has come", ErrUnconfirmed))
	}
}
