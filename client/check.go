package client

import (
	"context"
	"slices"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/refusals"
	"github.com/shardwarden/shardwarden/registry"
)

// Check judges one received call. Call it before the payload is read.
//
// A call that needs no interval is judged in process, without an allocation.
// Check keeps no reference to call.
func (c *Client) Check(ctx context.Context, call *registry.Call) (verdict Verdict) {
	def := c.mirror.definition(call.RPCID)
	if !c.judge(def, call, &verdict) {
		var remote [1]Verdict
		return c.ask(ctx, []*api.Call{c.toWire(call)}, def == nil, remote[:0])[0]
	}
	return verdict
}

// CheckAll judges calls in order, and returns a verdict for each.
func (c *Client) CheckAll(ctx context.Context, calls []registry.Call) []Verdict {
	verdicts := make([]Verdict, len(calls))
	var open []*api.Call
	var positions []int
	var unknown bool
	view := c.mirror.view.Load()
	for i := range calls {
		if def, _ := view.definitions.Get(calls[i].RPCID); !c.judge(def, &calls[i], &verdicts[i]) {
			open, positions, unknown = append(open, c.toWire(&calls[i])), append(positions, i), unknown || def == nil
		}
	}
	if len(open) == 0 {
		return verdicts
	}
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	remote := make([]Verdict, 0, min(len(open), callsPerParcel))
	for parcel := range slices.Chunk(open, callsPerParcel) {
		for i, verdict := range c.ask(ctx, parcel, unknown, remote) {
			verdicts[positions[i]] = verdict
		}
		positions = positions[len(parcel):]
	}
	return verdicts
}

// judge reports whether the stateless rules settle the call. An id that the copy
// lacks is not settled: it may have been registered a moment ago.
func (c *Client) judge(def *registry.Definition, call *registry.Call, verdict *Verdict) (settled bool) {
	switch ruling := registry.Judge(def, call); ruling.Reason {
	case "":
		verdict.Accepted = def.MinIntervalMS == 0
		return verdict.Accepted
	case registry.Unregistered:
		return false
	default:
		verdict.Reason, verdict.ruling = ruling.Reason, ruling
		c.noteRefusal(call.Sender.Identity, call.RPCID, verdict)
		return true
	}
}

func (c *Client) noteRefusal(identity string, rpcID int32, verdict *Verdict) {
	c.counts.add(verdict.Reason)
	entry := refusals.Entry{Reason: string(verdict.Reason), Shard: c.config.Shard, Identity: identity, RPCID: rpcID}
	if turn, ok := c.refusals.Admit(&entry); ok {
		c.refusals.Write(turn, "call refused", &entry, verdict.Message())
	}
}

func (c *Client) toWire(call *registry.Call) *api.Call {
	wire := api.FromCall(call)
	if wire.GetCallId() == "" {
		wire.CallId = c.newID()
	}
	return wire
}

// ask has a node judge calls, and appends to verdicts. An unknown id makes the
// node catch up first, so such calls travel alone and delay no other caller.
func (c *Client) ask(ctx context.Context, calls []*api.Call, unknown bool, verdicts []Verdict) []Verdict {
	var answers []*api.Verdict
	var err error
	if unknown {
		answers, err = retry(ctx, c, c.config.NodeTimeout, func(ctx context.Context, node *link) ([]*api.Verdict, error) {
			reply, err := node.Check(ctx, &api.CheckRequest{Shard: c.config.Shard, Calls: calls})
			return reply.GetVerdicts(), err
		})
	} else {
		answers, err = c.sendPacked(ctx, calls)
	}
	if err == nil && len(answers) != len(calls) {
		err = api.Errorf(api.CodeUnavailable, "%d verdicts came for %d calls", len(answers), len(calls))
	}
	for i, call := range calls {
		var verdict Verdict
		if err == nil {
			verdict = fromWire(answers[i])
		} else {
			verdict = Verdict{Reason: registry.Unavailable, message: "no node judged the call: " + api.AsError(err).GetMessage()}
			c.noteRefusal(call.GetSender().GetIdentity(), call.GetRpcId(), &verdict)
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts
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
