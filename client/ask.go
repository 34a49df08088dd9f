package client

import (
	"cmp"
	"context"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

// firstRecheckPause comes before the first repeat of a call that the store did not judge.
const firstRecheckPause = 50 * time.Millisecond

// A query is one try at having a node judge some calls.
type query struct {
	// unknown says that the copy of the registry lacks an id. Such calls travel alone.
	unknown bool
	// firstID numbers the ids that the client gives to calls without one.
	firstID uint64
	begun   time.Time

	// Other calls are in a frame, unless err says why not.
	frame *frame
	own   parcel
	err   error
}

// ask has a node judge calls, and fills in verdicts.
func (c *Client) ask(ctx context.Context, calls []*registry.Call, unknown bool, verdicts []Verdict) {
	q := c.beginQuery(ctx, calls, unknown)
	c.finishQuery(ctx, &q, calls, verdicts)
}

// beginQuery does not wait. Calls leave in the order in which it was given them.
func (c *Client) beginQuery(ctx context.Context, calls []*registry.Call, unknown bool) query {
	count := uint64(len(calls))
	q := query{unknown: unknown, firstID: c.idCount.Add(count) - count + 1, err: ctx.Err()}
	if q.err == nil && !unknown {
		q.frame, q.own, q.err = c.pack(calls, q.firstID)
	}
	if q.frame != nil {
		q.begun = q.frame.begun // which saves reading the clock
	} else {
		q.begun = time.Now()
	}
	return q
}

// finishQuery waits for the verdicts, and repeats the calls that the store did not judge.
func (c *Client) finishQuery(ctx context.Context, q *query, calls []*registry.Call, verdicts []Verdict) {
	sent, err := c.awaitQuery(ctx, q, calls, verdicts)
	if err != nil {
		c.fail(calls, verdicts, err)
	}
	if !sent {
		return
	}
	var doubts []doubt
	for i := range verdicts[:len(calls)] {
		if verdicts[i].inDoubt() {
			call := *calls[i]
			call.CallID = c.callID(q, i, calls[i])
			doubts = append(doubts, doubt{position: i, call: call, ownID: calls[i].CallID == ""})
		}
	}
	if len(doubts) == 0 {
		return
	}
	if err == nil { // otherwise the request itself has been retried until its time was up
		doubts = c.recheck(ctx, q, doubts, verdicts)
	}
	for i := range doubts {
		if doubts[i].ownID {
			c.takeBack(&doubts[i].call)
		}
	}
}

// awaitQuery reports, also beside an error, whether a node may have seen the calls.
func (c *Client) awaitQuery(ctx context.Context, q *query, calls []*registry.Call, verdicts []Verdict) (sent bool, _ error) {
	switch {
	case q.err != nil:
		return false, q.err
	case q.unknown:
		err := c.sendAlone(ctx, q, calls, verdicts)
		return err == nil || api.AsError(err).Temporary(), err
	default:
		return c.awaitFrame(ctx, q.frame, q.own, verdicts)
	}
}

func (c *Client) callID(q *query, position int, call *registry.Call) string {
	if call.CallID != "" {
		return call.CallID
	}
	return string(c.appendID(nil, q.firstID+uint64(position))) //nolint:gosec // not negative
}

// sendAlone is for unknown ids. They make the node catch up first, which must
// delay no other caller, and only the node can run their rules.
func (c *Client) sendAlone(ctx context.Context, q *query, calls []*registry.Call, verdicts []Verdict) error {
	request := &api.CheckRequest{Shard: c.config.Shard}
	for i, call := range calls {
		wire := api.FromCall(call)
		wire.CallId = c.callID(q, i, call)
		request.Calls = append(request.Calls, wire)
	}
	tries := 0
	reply, err := retry(ctx, c, c.config.NodeTimeout, func(ctx context.Context, node *link) (*api.CheckResponse, error) {
		tries++
		return node.Check(ctx, request)
	})
	if err := cmp.Or(err, expectVerdicts(len(reply.GetVerdicts()), len(calls))); err != nil {
		return err
	}
	for i, wire := range reply.GetVerdicts() {
		verdicts[i] = fromWire(wire)
	}
	if tries > 1 {
		doubtOverloaded(verdicts[:len(calls)])
	}
	return nil
}

// doubtOverloaded is for the answer to a request that was repeated. The last node opened
// no interval for a call that it turned away, but an earlier one may have.
func doubtOverloaded(verdicts []Verdict) {
	for i := range verdicts {
		verdicts[i].overloaded = false
	}
}

// inDoubt reports whether the call was refused although its interval may have opened.
func (v *Verdict) inDoubt() bool {
	return v.Reason == registry.Unavailable && !v.overloaded
}

// A doubt is a call whose verdict is in doubt, with the id under which it was sent.
type doubt struct {
	position int
	call     registry.Call
	// ownID says that the client made the id up, so that no caller can repeat it.
	ownID bool
}

// recheck repeats calls until the store judges them, and returns those that it gave up.
func (c *Client) recheck(ctx context.Context, first *query, doubts []doubt, verdicts []Verdict) (givenUp []doubt) {
	ctx, cancel := context.WithDeadline(ctx, first.begun.Add(c.config.Timeout))
	defer cancel()
	for wait := firstRecheckPause; len(doubts) > 0 && pause(ctx, wait); wait = min(2*wait, maxPause) {
		calls := make([]*registry.Call, len(doubts))
		for i := range doubts {
			calls[i] = &doubts[i].call
		}
		answers := make([]Verdict, len(calls))
		q := c.beginQuery(ctx, calls, first.unknown)
		if _, err := c.awaitQuery(ctx, &q, calls, answers); err != nil {
			break
		}
		var remaining []doubt
		for i, answer := range answers {
			verdicts[doubts[i].position] = answer
			if answer.overloaded {
				givenUp = append(givenUp, doubts[i]) // an earlier try may have opened its interval
			} else if answer.inDoubt() {
				remaining = append(remaining, doubts[i])
			}
		}
		doubts = remaining
	}
	return append(givenUp, doubts...)
}
