package relay

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"

	"github.com/shardwarden/shardwarden/api"
)

// Judge rules on each message of a send. name is the same in a repeat, and so can
// start the ids of relayed calls.
type Judge func(name string) ([]Ruling, error)

// Send routes the messages that judge allows.
func (r *Relay) Send(ctx context.Context, request *api.SendRequest, judge Judge) (*api.SendResponse, error) {
	p, err := r.decide(ctx, request, judge)
	if err != nil {
		return nil, err
	}
	release, err := r.Reserve(ctx, p.weight(request.GetMessages()))
	if err != nil {
		return nil, err
	}
	defer release()

	sorter := newSorter(request, p)
	reply := &api.SendResponse{Results: make([]*api.SendResult, len(request.GetMessages()))}
	for i, ruling := range p.Rulings {
		if ruling.Reason != "" {
			reply.Results[i] = &api.SendResult{Reason: ruling.Reason, Message: ruling.Message, RetryAfterMs: ruling.RetryAfterMS}
		} else {
			reply.Results[i] = sorter.sort(request.GetMessages()[i], p.ID+"."+strconv.Itoa(i), ruling)
		}
	}
	if err := r.dispatch(ctx, p.ID, sorter.piles); err != nil {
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

// decide returns the plan of the first attempt that got as far as to pin one.
func (r *Relay) decide(ctx context.Context, request *api.SendRequest, judge Judge) (*plan, error) {
	name, repeatable, messages := rand.Text(), request.GetRequestId() != "", request.GetMessages()
	if repeatable {
		name = NameOf(request)
	}
	// To judge a relayed call again could open a second interval.
	if repeatable && slices.ContainsFunc(messages, func(m *api.Message) bool { return m.GetCall() != nil && !m.GetChecked() }) {
		if earlier, err := pin[plan](ctx, r.Boxes, name, nil); earlier != nil || err != nil {
			return earlier, err
		}
	}
	rulings, err := judge(name)
	if err != nil {
		return nil, err
	}
	p, err := r.makePlan(ctx, messages, rulings)
	if err != nil {
		return nil, err
	}
	tooLarge := p.checkSize(messages)
	switch {
	case !repeatable:
		return &p, tooLarge
	case tooLarge == nil:
		return pin(ctx, r.Boxes, name, &p)
	}
	// An earlier attempt may have found fewer shards, and gone through.
	if earlier, err := pin[plan](ctx, r.Boxes, name, nil); earlier != nil || err != nil {
		return earlier, err
	}
	return nil, tooLarge
}
