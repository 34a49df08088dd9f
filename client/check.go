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
	if def := c.mirror.definition(call.RPCID); !c.judge(def, call, &verdict) {
		var remote [1]Verdict
		c.ask(ctx, []*registry.Call{call}, def == nil, remote[:])
		return remote[0]
	}
	return verdict
}

// CheckAll judges calls in order, and returns a verdict for each.
func (c *Client) CheckAll(ctx context.Context, calls []registry.Call) []Verdict {
	verdicts := make([]Verdict, len(calls))
	var open []*registry.Call
	var positions []int
	var unknown bool
	view := c.mirror.view.Load()
	for i := range calls {
		if def, _ := view.definitions.Get(calls[i].RPCID); !c.judge(def, &calls[i], &verdicts[i]) {
			open, positions, unknown = append(open, &calls[i]), append(positions, i), unknown || def == nil
		}
	}
	if len(open) == 0 {
		return verdicts
	}
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	remote := make([]Verdict, min(len(open), callsPerParcel))
	for parcel := range slices.Chunk(open, callsPerParcel) {
		c.ask(ctx, parcel, unknown, remote)
		for i := range parcel {
			verdicts[positions[i]] = remote[i]
		}
		positions = positions[len(parcel):]
	}
	return verdicts
}

// judge reports whether the stateless rules settle the call. An id that the copy
// lacks is not settled: it may have been registered a moment ago.
func (c *Client) judge(def *registry.Definition, call *registry.Call, verdict *Verdict) (settled bool) {
	switch verdict.ruling = registry.Judge(def, call); verdict.ruling.Reason {
	case "":
		verdict.Accepted = def.MinIntervalMS == 0
		return verdict.Accepted
	case registry.Unregistered:
		return false
	default:
		verdict.Reason = verdict.ruling.Reason
		c.noteRefusal(call, verdict)
		return true
	}
}

func (c *Client) noteRefusal(call *registry.Call, verdict *Verdict) {
	entry := refusals.Entry{Reason: string(verdict.Reason), Shard: c.config.Shard, Identity: call.Sender.Identity, RPCID: call.RPCID}
	if turn, ok := c.refusals.Admit(&entry); ok {
		c.refusals.Write(turn, "call refused", &entry, verdict.Message())
	}
}

func (c *Client) callID(call *registry.Call) string {
	if call.CallID == "" {
		return c.newID()
	}
	return call.CallID
}

// ask has a node judge calls, and fills in verdicts.
func (c *Client) ask(ctx context.Context, calls []*registry.Call, unknown bool, verdicts []Verdict) {
	var answers []*api.Verdict
	var err error
	if unknown {
		answers, err = c.sendAlone(ctx, calls)
	} else {
		answers, err = c.sendPacked(ctx, calls)
	}
	if err == nil && len(answers) != len(calls) {
		err = api.Errorf(api.CodeUnavailable, "%d verdicts came for %d calls", len(answers), len(calls))
	}
	for i, call := range calls {
		if err == nil {
			verdicts[i] = fromWire(answers[i])
		} else {
			verdicts[i] = Verdict{Reason: registry.Unavailable, message: "no node judged the call: " + api.AsError(err).GetMessage()}
			c.noteRefusal(call, &verdicts[i])
		}
	}
}

// sendAlone is for unknown ids. They make the node catch up first, which must
// delay no other caller, and only the node can run their rules.
func (c *Client) sendAlone(ctx context.Context, calls []*registry.Call) ([]*api.Verdict, error) {
	request := &api.CheckRequest{Shard: c.config.Shard}
	for _, call := range calls {
		wire := api.FromCall(call)
		wire.CallId = c.callID(call)
		request.Calls = append(request.Calls, wire)
	}
	reply, err := unary(ctx, c, api.ShardwardenClient.Check, request)
	return reply.GetVerdicts(), err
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
