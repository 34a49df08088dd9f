package client

import (
	"context"
	"math"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/tally"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	reportEvery = time.Second
	// Counted later than this, a report's refusals might pass for abuse.
	reportLife = 10 * time.Second
	// With this many players, all that a tally holds fits into one report.
	playersPerReport = 256
	// lastReportWait is how long [Client.Close] waits for the cluster.
	lastReportWait = 250 * time.Millisecond
)

// A reporter tells the cluster of the verdicts given in process, in aggregate.
type reporter struct {
	tally *tally.Tally
	// turn guards the rest. It is a lock that can be waited for with a deadline.
	turn chan struct{}
	// unsent is repeated until a node takes it, or it expires.
	unsent  *api.ReportVerdictsRequest
	expires time.Time
}

func (r *reporter) init() {
	r.tally, r.turn = tally.New(playersPerReport), make(chan struct{}, 1)
}

// tallyRefusal reports whether the next report names no such refusal yet, and now will.
func (c *Client) tallyRefusal(call *registry.Call, verdict *Verdict) (first bool) {
	alike := tally.Verdict{RPCID: call.RPCID, Reason: string(verdict.ruling.Reason), Shadow: verdict.Shadowed}
	return c.reporter.tally.Refuse("", call.Sender.Identity, alike, 1, func() string { return verdict.Message() })
}

func (c *Client) keepReporting() {
	for pause(c.life, reportEvery) {
		c.report(min(c.config.NodeTimeout, reportLife))
	}
}

func (c *Client) report(patience time.Duration) {
	c.collectRefusals()
	ctx, cancel := context.WithTimeout(c.life, patience)
	defer cancel()
	r := &c.reporter
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return
	}
	var givenUp int64
	if r.unsent != nil && time.Now().After(r.expires) {
		givenUp = refusalsIn(r.unsent)
	} else if r.unsent != nil && c.sendReport(ctx, r.unsent) {
		return
	}
	summary := r.tally.Drain()
	summary.Dropped += givenUp
	r.unsent, r.expires = c.reportOf(summary), time.Now().Add(reportLife)
	if (len(r.unsent.GetVerdicts()) == 0 && givenUp == 0) || !c.sendReport(ctx, r.unsent) {
		r.unsent = nil
	}
}

// refusalsIn counts those that a report was to put into a history, or call dropped.
func refusalsIn(request *api.ReportVerdictsRequest) int64 {
	count := int64(request.GetDropped())
	for _, entry := range request.GetVerdicts() {
		if entry.GetMessage() != "" {
			count += int64(entry.GetCount())
		}
	}
	return count
}

// sendReport asks the node in use, once: a report is no cause to move checks to another.
func (c *Client) sendReport(ctx context.Context, request *api.ReportVerdictsRequest) (again bool) {
	node, err := c.nodes.pick(ctx)
	if err == nil {
		_, err = node.ReportVerdicts(ctx, request)
	}
	if err != nil {
		c.log.Debug("could not report verdicts", "because", err)
	}
	return err != nil && api.AsError(err).Temporary()
}

func (c *Client) reportOf(summary tally.Summary) *api.ReportVerdictsRequest {
	capped := func(count int64) int32 { return int32(min(count, math.MaxInt32)) } //nolint:gosec // capped
	request := &api.ReportVerdictsRequest{Shard: c.config.Shard, RequestId: c.newID(), Dropped: capped(summary.Dropped)}
	add := func(verdict tally.Verdict, count int64, identity, message string) {
		request.Verdicts = append(request.Verdicts, &api.VerdictCount{
			RpcId: verdict.RPCID, Reason: verdict.Reason, Shadow: verdict.Shadow, Count: capped(count), Identity: identity, Message: message,
		})
	}
	for _, player := range summary.Players {
		for _, row := range player.Rows {
			add(row.Verdict, row.Count, player.Identity, row.Message)
		}
	}
	for verdict, count := range summary.Rest {
		add(verdict, count, "", "")
	}
	return request
}
