package client

import (
	"cmp"
	"context"
	"fmt"

	"github.com/shardwarden/shardwarden/api"
)

// keepSending has one request under way, which keeps the order. What is flushed
// during its round trip shares the next.
func (m *Messenger) keepSending() {
	for m.outbox.releasing.await(m.life) {
		for batch := m.outbox.nextBatch(); len(batch) > 0; batch = m.outbox.nextBatch() {
			m.send(batch)
		}
	}
}

func (m *Messenger) send(batch []*outgoing) {
	results, err := m.post(batch)
	if err != nil && len(batch) > 1 && api.AsError(err).GetCode() == api.CodeLimitExceeded {
		// Only a node knows how many shards everyone is.
		m.send(batch[:len(batch)/2])
		m.send(batch[len(batch)/2:])
		return
	}
	for i, out := range batch {
		switch {
		case err == nil:
			m.record(out, results[i])
		case api.AsError(err).Temporary():
			out.err = m.fail(m.errorOf(out.message, ErrUnconfirmed, err))
		default:
			out.err = m.fail(m.errorOf(out.message, ErrRefused, err))
		}
	}
	m.outbox.answered(batch, results, m.client.config.Shard)
}

func (m *Messenger) post(batch []*outgoing) ([]*api.SendResult, error) {
	request := &api.SendRequest{Shard: m.client.config.Shard, RequestId: m.client.newID(), Messages: make([]*api.Message, len(batch))}
	for i, out := range batch {
		request.Messages[i] = out.message
	}
	ctx, cancel := context.WithTimeout(m.life, resendFor)
	defer cancel()
	reply, err := unary(ctx, m.client, api.ShardwardenClient.Send, request)
	for err != nil && api.AsError(err).Temporary() && pause(ctx, firstPause) {
		reply, err = unary(ctx, m.client, api.ShardwardenClient.Send, request)
	}
	if err := cmp.Or(err, expectVerdicts(len(reply.GetResults()), len(batch))); err != nil {
		return nil, err
	}
	return reply.GetResults(), nil
}

// record fills in a receipt. The hook hears of a refusal, or of the first full inbox.
func (m *Messenger) record(out *outgoing, result *api.SendResult) {
	if !result.GetAccepted() {
		out.err = m.fail(m.errorOf(out.message, ErrRefused, api.Errorf(result.GetReason(), "%s", result.GetMessage())))
		return
	}
	m.sent.Add(1)
	var full string
	for _, target := range result.GetTargets() {
		outcome := TargetOutcome{target.GetIdentity(), target.GetShard(), Outcome(target.GetOutcome())}
		if out.outcomes = append(out.outcomes, outcome); outcome.Outcome == Full {
			full = cmp.Or(full, outcome.Shard, outcome.Identity)
		}
	}
	if full != "" {
		_ = m.fail(m.errorOf(out.message, ErrFull, fmt.Errorf("too many messages wait for %q", full)))
	}
}
