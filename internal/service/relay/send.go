package relay

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
)

// CheckFunc checks each message of a send. name is the same for a repeat of the request, so the
// ids of relayed calls can be made from it.
type CheckFunc func(name string) ([]Decision, error)

// Send routes the messages that check allows.
func (r *Relay) Send(ctx context.Context, request *api.SendRequest, check CheckFunc) (*api.SendResponse, error) {
	p, err := r.pinPlan(ctx, request, check)
	if err != nil {
		return nil, err
	}
	release, err := r.Reserve(ctx, p.memoryNeeded(request.GetMessages()))
	if err != nil {
		return nil, err
	}
	defer release()

	copies := newFanout(request, p)
	reply := &api.SendResponse{Results: make([]*api.SendResult, len(request.GetMessages()))}
	for i, decision := range p.Decisions {
		if decision.Reason != "" {
			reply.Results[i] = &api.SendResult{Reason: decision.Reason, Message: decision.Message, RetryAfterMs: decision.RetryAfterMS}
		} else {
			reply.Results[i] = copies.add(request.GetMessages()[i], p.ID+"."+strconv.Itoa(i), decision)
		}
	}
	if err := r.dispatch(ctx, inbox.New, p.ID, copies.outbox); err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for _, result := range reply.GetResults() {
		if !result.GetAccepted() {
			counts["refused"]++
		}
		for _, target := range result.GetTargets() {
			counts[target.GetOutcome()]++
		}
	}
	r.countAll("send", counts)
	return reply, nil
}

func (r *Relay) countAll(step string, counts map[string]int) {
	for outcome, count := range counts {
		r.Count(step, outcome, count)
	}
}

// pinPlan makes a plan and pins it. If an earlier attempt has pinned one, it returns that.
func (r *Relay) pinPlan(ctx context.Context, request *api.SendRequest, check CheckFunc) (*plan, error) {
	messages := request.GetMessages()
	repeatable := request.GetRequestId() != ""
	name := rand.Text()
	if repeatable {
		name = NameOf(request)
	}
	// Checking a relayed call again could open a second interval.
	if repeatable && slices.ContainsFunc(messages, func(m *api.Message) bool { return m.GetCall() != nil && !m.GetChecked() }) {
		if earlier, err := pin[plan](ctx, r.Inboxes, inbox.New, name, nil); earlier != nil || err != nil {
			return earlier, err
		}
	}
	decisions, err := check(name)
	if err != nil {
		return nil, err
	}
	p, err := r.makePlan(ctx, messages, decisions)
	if err != nil {
		return nil, err
	}
	tooLarge := p.checkSize(messages)
	switch {
	case !repeatable:
		return &p, tooLarge
	case tooLarge == nil:
		return pin(ctx, r.Inboxes, inbox.New, name, &p)
	}
	// An earlier attempt may have found fewer shards, and gone through.
	if earlier, err := pin[plan](ctx, r.Inboxes, inbox.New, name, nil); earlier != nil || err != nil {
		return earlier, err
	}
	return nil, tooLarge
}
