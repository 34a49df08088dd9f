package client

import (
	"context"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/refusals"
	"github.com/shardwarden/shardwarden/internal/shared/tally"
	"github.com/shardwarden/shardwarden/registry"
)

// This many of the largest whole calls stay under a node's 4 MiB.
const callsPerParcel = 128

// Check judges one received call. Call it before the payload is read.
//
// A call that needs no interval is judged in process, without an allocation. So is
// every call of a joined player that [Player.TryCheck] decides. For the rest, Check
// waits for the store. It keeps no reference to call.
//
// If the store does not answer, Check asks again under the same call id until ctx or
// [Config.Timeout] ends. The verdict is then [registry.Unavailable], and the store may
// have opened the interval even so. The client takes that interval back as soon as it
// can, so that the player can repeat the call. It does not do so for a call with a
// CallID: repeat such a call with the same id, on any shard, to learn its verdict.
func (c *Client) Check(ctx context.Context, call *registry.Call) (verdict Verdict) {
	if player := c.session.decider(call.Sender.Identity); player != nil {
		player.check(ctx, call, &verdict)
		return verdict
	}
	if def := c.mirror.definition(call.RPCID); !c.judge(def, call, &verdict) {
		c.askOne(ctx, call, def == nil, &verdict)
	}
	return verdict
}

func (c *Client) askOne(ctx context.Context, call *registry.Call, unknown bool, verdict *Verdict) {
	var remote [1]Verdict
	c.ask(ctx, []*registry.Call{call}, unknown, remote[:])
	*verdict = remote[0]
}

// CheckAll judges calls in order, and returns a verdict for each.
func (c *Client) CheckAll(ctx context.Context, calls []registry.Call) []Verdict {
	verdicts := make([]Verdict, len(calls))
	var open []*registry.Call
	var positions []int
	var unknown bool
	var tickets map[int]storeTicket
	view := c.mirror.view.Load()
	for i := range calls {
		call := &calls[i]
		def, _ := view.definitions.Get(call.RPCID)
		if player := c.session.decider(call.Sender.Identity); player != nil {
			ticket, mustAsk := player.prepare(call, &verdicts[i])
			if !mustAsk {
				continue
			}
			if tickets == nil {
				tickets = map[int]storeTicket{}
			}
			tickets[i] = ticket
		} else if c.judge(def, call, &verdicts[i]) {
			continue
		}
		if open == nil {
			open, positions = make([]*registry.Call, 0, len(calls)-i), make([]int, 0, len(calls)-i)
		}
		open, positions, unknown = append(open, call), append(positions, i), unknown || def == nil
	}
	if len(open) > callsPerParcel {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.config.Timeout)
		defer cancel()
	}
	remote := verdicts
	if len(open) < len(calls) {
		remote = make([]Verdict, len(open))
	}
	for first := 0; first < len(open); first += callsPerParcel {
		c.ask(ctx, open[first:min(first+callsPerParcel, len(open))], unknown, remote[first:])
	}
	if len(open) < len(calls) {
		for n, i := range positions {
			verdicts[i] = remote[n]
		}
	}
	for i, ticket := range tickets {
		ticket.answered(&verdicts[i])
	}
	return verdicts
}

// judge reports whether the stateless rules settle the call. An id that the copy
// lacks is not settled: it may have been registered a moment ago.
func (c *Client) judge(def *registry.Definition, call *registry.Call, verdict *Verdict) (settled bool) {
	switch ruling := registry.Judge(def, call); ruling.Reason {
	case "":
		if verdict.Accepted = def.MinIntervalMS == 0; verdict.Accepted {
			c.reporter.tally.Count(tally.Verdict{RPCID: def.ID}, 1)
		}
		return verdict.Accepted
	case registry.Unregistered:
		return false
	default:
		verdict.Reason, verdict.ruling = ruling.Reason, ruling
		if def.Shadows(ruling.Reason) {
			verdict.waive()
		}
		if c.tallyRefusal(call, verdict) {
			c.noteRefusal(call, verdict, 0)
		} else {
			c.refusals.Repeat(c.entryOf(call, verdict))
		}
		return true
	}
}

// noteRefusal counts and logs a refusal, and counts further ones that are like it.
func (c *Client) noteRefusal(call *registry.Call, verdict *Verdict, further int) {
	entry := c.entryOf(call, verdict)
	if turn, ok := c.refusals.Admit(entry); ok {
		c.refusals.WriteCall(turn, entry, verdict.Message())
	}
	if further > 0 {
		c.refusals.Skip(entry, further)
	}
}

func (c *Client) entryOf(call *registry.Call, verdict *Verdict) *refusals.Entry {
	return &refusals.Entry{
		Reason: string(verdict.ruling.Reason), Shard: c.config.Shard, Identity: call.Sender.Identity, RPCID: call.RPCID, Shadow: verdict.Shadowed,
	}
}

// fail gives their verdicts to calls that no node judged.
func (c *Client) fail(calls []*registry.Call, verdicts []Verdict, cause error) {
	refusal := Verdict{
		Reason: registry.Unavailable, ruling: registry.Ruling{Reason: registry.Unavailable},
		message: "no node judged the call: " + api.AsError(cause).GetMessage(),
	}
	type group struct{ last, count int }
	var refused, shadowed group
	for i, call := range calls {
		verdicts[i] = refusal
		alike := &refused
		if c.mirror.definition(call.RPCID).Shadows(registry.Unavailable) {
			verdicts[i].waive()
			alike = &shadowed
		}
		c.tallyRefusal(call, &verdicts[i])
		alike.last, alike.count = i, alike.count+1
	}
	for _, alike := range []group{refused, shadowed} {
		if alike.count > 0 {
			c.noteRefusal(calls[alike.last], &verdicts[alike.last], alike.count-1)
		}
	}
}

func expectVerdicts(got, calls int) error {
	if got != calls {
		return api.Errorf(api.CodeUnavailable, "%d verdicts came for %d calls", got, calls)
	}
	return nil
}

// ReportPayloadFailure tells the cluster that the payload of an accepted call
// could not be read. identity may be empty.
func (c *Client) ReportPayloadFailure(ctx context.Context, rpcID int32, identity string) error {
	if err := checkTexts("identity", identity); err != nil {
		return err
	}
	_, err := unary(ctx, c, api.ShardwardenClient.ReportPayloadFailure,
		&api.ReportPayloadFailureRequest{Shard: c.config.Shard, RpcId: rpcID, Identity: identity})
	return err
}
