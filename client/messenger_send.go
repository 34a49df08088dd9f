package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/failover"
	"github.com/shardwarden/shardwarden/internal/shared/sending"
	"github.com/shardwarden/shardwarden/registry"
)

// Flush sends all messages that have been scheduled. Call it once a tick; it does not wait.
// Targets on this shard get theirs in process, even while no node answers. The rest go to the
// cluster in order, in as few requests as possible.
func (m *Messenger) Flush() {
	var failures []*MessageError
	m.outbox.flush(func(out *outgoing) {
		local := m.takeLocalTargets(out)
		if local == nil {
			return
		}
		if err := m.inbox.addLocal(local); err != nil {
			for i := range out.outcomes {
				out.outcomes[i].Outcome = Full
			}
			failures = append(failures, err)
		}
	})
	for _, failure := range failures { // outside the outbox's lock
		m.fail(failure)
	}
}

// takeLocalTargets takes the targets on this shard out of a message, and returns their
// delivery, or nil if there are none. It needs the outbox's lock.
func (m *Messenger) takeLocalTargets(out *outgoing) *delivery {
	if out.def == nil {
		return nil // only a node can say whether the message is allowed
	}
	message := out.message
	own := m.client.config.Shard

	var here []string
	identities := sending.Distinct(message.GetIdentities(), message.GetExcludeIdentities())
	message.Identities = slices.DeleteFunc(identities, func(identity string) bool {
		_, isHere := m.client.session.find(identity)
		// It must not overtake a message that is on its way to that player through the cluster.
		if !isHere || m.outbox.tracker.hasMessageInFlight(identity) {
			return false
		}
		here = append(here, identity)
		out.outcomes = append(out.outcomes, TargetOutcome{identity, own, Queued})
		return true
	})

	named := message.GetEveryone() || slices.Contains(message.GetShards(), own)
	forOwnShard := named && !slices.Contains(message.GetExcludeShards(), own)
	if !forOwnShard && len(here) == 0 {
		return nil
	}
	wire := &api.Delivery{
		RpcId: message.GetRpcId(), Type: message.GetType(), Identities: here,
		Origin: own, Sender: message.GetCall().GetSender().GetIdentity(), Connection: message.GetConnection(),
	}
	if forOwnShard {
		message.Shards = slices.DeleteFunc(message.GetShards(), func(shard string) bool { return shard == own })
		message.ExcludeShards = append(message.ExcludeShards, own)
		out.outcomes = append(out.outcomes, TargetOutcome{"", own, Queued})
		if out.def.Direction == registry.ServerToAllClients {
			wire.AllPlayers = true
			wire.ExcludeIdentities = message.GetExcludeIdentities()
		} else {
			wire.ForShard = true
		}
	}
	return &delivery{Delivery: wire, message: message, payload: out.payload, decoded: out.decoded}
}

// runSender has one request in flight at a time, which keeps the order. Messages that are
// flushed during its round trip share the next.
func (m *Messenger) runSender() {
	for m.outbox.batchReady.Wait(m.life) {
		for {
			batch := m.outbox.nextBatch()
			if len(batch) == 0 {
				break
			}
			m.sendBatch(batch)
		}
	}
}

func (m *Messenger) sendBatch(batch []*outgoing) {
	results, err := m.sendRequest(batch)
	if err != nil && len(batch) > 1 && api.AsError(err).GetCode() == api.CodeLimitExceeded {
		// The client cannot foresee this: only a node knows how many shards "everyone" is.
		m.sendBatch(batch[:len(batch)/2])
		m.sendBatch(batch[len(batch)/2:])
		return
	}
	for i, out := range batch {
		switch {
		case err == nil:
			m.recordResult(out, results[i])
		case api.AsError(err).Temporary():
			m.failOutgoing(out, ErrUnconfirmed, err)
		default:
			m.failOutgoing(out, ErrRefused, err)
		}
	}
	m.outbox.finishBatch(batch, results, m.client.config.Shard)
}

// sendRequest tries for as long as a repeat is safe, whatever Config.Timeout is: no caller's
// deadline applies, and to give up may lose the messages.
func (m *Messenger) sendRequest(batch []*outgoing) ([]*api.SendResult, error) {
	c := m.client
	request := &api.SendRequest{Shard: c.config.Shard, RequestId: c.ids.Next(), Messages: make([]*api.Message, len(batch))}
	for i, out := range batch {
		request.Messages[i] = out.message
	}
	// The window must end before Total does, so that the error wraps context.DeadlineExceeded.
	window, cancel := context.WithTimeout(m.life, failover.ResendWindow)
	defer cancel()
	timeouts := failover.Timeouts{Total: 2 * failover.ResendWindow, Attempt: c.config.NodeTimeout}
	reply, err := failover.Retry(window, c.nodes, timeouts, func(ctx context.Context, link *failover.Link) (*api.SendResponse, error) {
		return link.Send(ctx, request)
	})
	if err != nil {
		return nil, err
	}
	if len(reply.GetResults()) != len(batch) {
		return nil, api.Errorf(api.CodeUnavailable, "%d results came for %d messages", len(reply.GetResults()), len(batch))
	}
	return reply.GetResults(), nil
}

// recordResult fills in a Receipt. OnError hears of a refusal, or of the first full inbox.
func (m *Messenger) recordResult(out *outgoing, result *api.SendResult) {
	if !result.GetAccepted() {
		m.failOutgoing(out, ErrRefused, api.Errorf(result.GetReason(), "%s", result.GetMessage()))
		return
	}
	m.sent.Add(1)
	var firstFull string
	for _, target := range result.GetTargets() {
		outcome := TargetOutcome{target.GetIdentity(), target.GetShard(), Outcome(target.GetOutcome())}
		out.outcomes = append(out.outcomes, outcome)
		if outcome.Outcome == Full {
			firstFull = cmp.Or(firstFull, outcome.Shard, outcome.Identity)
		}
	}
	if firstFull != "" {
		m.fail(m.errorOf(out.message, ErrFull, fmt.Errorf("too many messages wait for %q", firstFull)))
	}
}

func (m *Messenger) failOutgoing(out *outgoing, fault Fault, cause error) {
	err := m.errorOf(out.message, fault, cause)
	out.err = err
	m.fail(err)
}
