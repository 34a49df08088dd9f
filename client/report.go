package client

import (
	"context"
	"math"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/async"
	"github.com/shardwarden/shardwarden/client/internal/failover"
	"github.com/shardwarden/shardwarden/internal/shared/tally"
)

const (
	reportInterval = time.Second
	// A report is given up after reportLifetime. If it were counted later, together with
	// newer ones, its refusals might look like abuse.
	reportLifetime = 10 * time.Second
	// With this many players, all that a tally holds fits into one report.
	playersPerReport = 256
)

// ReportPayloadFailure tells the cluster that the payload of an accepted call could not
// be read. identity may be empty.
func (c *Client) ReportPayloadFailure(ctx context.Context, rpcID int32, identity string) error {
	if err := validateTexts("identity", identity); err != nil {
		return err
	}
	request := &api.ReportPayloadFailureRequest{Shard: c.config.Shard, RpcId: rpcID, Identity: identity}
	_, err := failover.Call(ctx, c.nodes, api.ShardwardenClient.ReportPayloadFailure, request)
	return err
}

// A reporter sends the cluster totals of the verdicts that were given in process.
type reporter struct {
	tally *tally.Tally
	// lock guards the rest. It is a mutex that can be waited for with a deadline.
	lock *semaphore.Weighted
	// unsent is repeated until a node takes it, or until it expires.
	unsent  *api.ReportVerdictsRequest
	expires time.Time
}

func (r *reporter) init() {
	r.tally = tally.New(playersPerReport)
	r.lock = semaphore.NewWeighted(1)
}

func (c *Client) runReporter() {
	for async.Sleep(c.life, reportInterval) {
		c.report(min(c.config.NodeTimeout, reportLifetime))
	}
}

// report sends the unsent report if there is one, and then a new one.
func (c *Client) report(timeout time.Duration) {
	c.recordPendingRefusals()
	ctx, cancel := context.WithTimeout(c.life, timeout)
	defer cancel()
	r := &c.reporter
	if err := r.lock.Acquire(ctx, 1); err != nil {
		return
	}
	defer r.lock.Release(1)

	var givenUp int64
	if r.unsent != nil && time.Now().After(r.expires) {
		givenUp = countAttributable(r.unsent)
		r.unsent = nil
	}
	c.sendUnsentReport(ctx)
	if r.unsent != nil {
		return
	}

	summary := r.tally.Drain()
	summary.Dropped += givenUp
	request := c.reportOf(summary)
	if len(request.GetVerdicts()) == 0 && givenUp == 0 {
		return
	}
	r.unsent = request
	r.expires = time.Now().Add(reportLifetime)
	c.sendUnsentReport(ctx)
}

// countAttributable counts the refusals that a report would have put into a player's
// history, or else have declared as dropped.
func countAttributable(request *api.ReportVerdictsRequest) int64 {
	count := int64(request.GetDropped())
	for _, entry := range request.GetVerdicts() {
		if entry.GetMessage() != "" {
			count += int64(entry.GetCount())
		}
	}
	return count
}

// sendUnsentReport keeps the report only if another attempt may succeed. It stays with the
// current node even then: a failed report is no reason to move the checks to another.
func (c *Client) sendUnsentReport(ctx context.Context) {
	r := &c.reporter
	if r.unsent == nil {
		return
	}
	link, err := c.nodes.Pick(ctx)
	if err == nil {
		_, err = link.ReportVerdicts(ctx, r.unsent)
	}
	if err != nil {
		c.config.Logger.Debug("could not report verdicts", "because", err)
	}
	if err == nil || !api.AsError(err).Temporary() {
		r.unsent = nil
	}
}

func (c *Client) reportOf(summary tally.Summary) *api.ReportVerdictsRequest {
	capped := func(count int64) int32 { return int32(min(count, math.MaxInt32)) } //nolint:gosec // capped
	request := &api.ReportVerdictsRequest{Shard: c.config.Shard, RequestId: c.ids.Next(), Dropped: capped(summary.Dropped)}
	add := func(kind tally.Verdict, count int64, identity, message string) {
		request.Verdicts = append(request.Verdicts, &api.VerdictCount{
			RpcId: kind.RPCID, Reason: kind.Reason, Shadow: kind.Shadow, Count: capped(count), Identity: identity, Message: message,
		})
	}
	for _, player := range summary.Players {
		for _, row := range player.Rows {
			add(row.Verdict, row.Count, player.Identity, row.Message)
		}
	}
	for kind, count := range summary.Rest {
		add(kind, count, "", "")
	}
	return request
}
