package client

import (
	"context"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/checkbatch"
	"github.com/shardwarden/shardwarden/client/internal/retry"
	"github.com/shardwarden/shardwarden/internal/shared/recording"
	"github.com/shardwarden/shardwarden/registry"
)

// firstRecheckDelay comes before the first repeat of a call that the store did not judge.
const firstRecheckDelay = 50 * time.Millisecond

// Check judges one call that the shard has received. Call it before reading the payload.
// It keeps no reference to call.
//
// A call without an interval is judged in process, and allocates nothing. So is any call
// of a joined player that [Player.TryCheck] would decide. For other calls, Check waits
// for the store.
//
// If the store does not answer, Check asks again under the same call id until ctx ends or
// [Config.Timeout] has passed. The verdict is then [registry.Unavailable], but the store
// may have opened the interval all the same. The client takes that interval back as soon
// as it can, so that the player can repeat the call. It does not do that for a call that
// has a CallID: repeat such a call with the same id, on any shard, to learn its verdict.
//
// While the node knows that the store is down, a new call is unavailable at once, and opens
// no interval.
func (c *Client) Check(ctx context.Context, call *registry.Call) (verdict Verdict) {
	if player := c.session.localPlayer(call.Sender.Identity); player != nil {
		pending, needsStore := player.decideOrThrottle(call, &verdict)
		if needsStore {
			c.askStoreOne(ctx, call, pending.unknownID, &verdict)
			pending.answered(&verdict)
		}
		return verdict
	}
	def := c.mirror.definition(call.RPCID)
	decided := c.judgeStateless(def, call, &verdict)
	if !decided {
		c.askStoreOne(ctx, call, def == nil, &verdict)
	}
	return verdict
}

// CheckAll is [Client.Check] for several calls. It judges them in order, and returns a
// verdict for each.
func (c *Client) CheckAll(ctx context.Context, calls []registry.Call) []Verdict {
	verdicts := make([]Verdict, len(calls))
	var (
		undecided    []*registry.Call
		positions    []int // of those, in calls
		anyUnknownID bool
		ofJoined     map[int]storeCall // by position
	)
	definitions := c.mirror.view.Load().definitions
	for i := range calls {
		call := &calls[i]
		def, _ := definitions.Get(call.RPCID)
		if player := c.session.localPlayer(call.Sender.Identity); player != nil {
			pending, needsStore := player.decideOrThrottle(call, &verdicts[i])
			if !needsStore {
				continue
			}
			if ofJoined == nil {
				ofJoined = map[int]storeCall{}
			}
			ofJoined[i] = pending
		} else if c.judgeStateless(def, call, &verdicts[i]) {
			continue
		}
		if undecided == nil {
			undecided = make([]*registry.Call, 0, len(calls)-i)
			positions = make([]int, 0, len(calls)-i)
		}
		undecided = append(undecided, call)
		positions = append(positions, i)
		anyUnknownID = anyUnknownID || def == nil
	}

	if len(undecided) == len(calls) {
		c.askStore(ctx, undecided, anyUnknownID, verdicts)
	} else {
		answers := make([]Verdict, len(undecided))
		c.askStore(ctx, undecided, anyUnknownID, answers)
		for n, i := range positions {
			verdicts[i] = answers[n]
		}
	}
	for i, pending := range ofJoined {
		pending.answered(&verdicts[i])
	}
	return verdicts
}

// judgeStateless fills in and records the verdict if the stateless rules decide it. They do
// not for an id that the copy of the registry lacks: it may have been registered a moment ago.
func (c *Client) judgeStateless(def *registry.Definition, call *registry.Call, verdict *Verdict) (decided bool) {
	ruling := registry.Judge(def, call)
	if ruling.Reason == "" && def.MinIntervalMS == 0 {
		verdict.Accepted = true
		c.recorder.Accepted(def.ID, 1)
		return true
	}
	if ruling.Reason == "" || ruling.Reason == registry.Unregistered {
		return false
	}
	verdict.refusal.ruling = ruling
	verdict.refuse(ruling.Reason, def.Shadows(ruling.Reason))
	var refused recording.Refusal
	c.describeRefusal(&refused, call.Sender.Identity, call.RPCID, verdict)
	c.recorder.RefusedInTick(&refused, func() string { return verdict.Message() })
	return true
}

func (c *Client) askStoreOne(ctx context.Context, call *registry.Call, unknownID bool, verdict *Verdict) {
	var answers [1]Verdict
	c.askStore(ctx, []*registry.Call{call}, unknownID, answers[:])
	*verdict = answers[0]
}

// askStore has a node judge calls, and fills in a verdict for each. unknownID says that
// the copy of the registry lacks the definition of at least one.
func (c *Client) askStore(ctx context.Context, calls []*registry.Call, unknownID bool, verdicts []Verdict) {
	if len(calls) > checkbatch.MaxCalls { // the queries share one timeout
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.config.Timeout)
		defer cancel()
	}
	for from := 0; from < len(calls); from += checkbatch.MaxCalls {
		to := min(from+checkbatch.MaxCalls, len(calls))
		query := c.checks.Start(ctx, calls[from:to], unknownID)
		c.finishQuery(ctx, &query, calls[from:to], unknownID, verdicts[from:to])
	}
}

// An uncertainCall was refused as unavailable, although its interval may have opened.
type uncertainCall struct {
	index int
	// call has the id under which it was sent.
	call registry.Call
}

func (v *Verdict) isUncertain() bool {
	return v.Reason == registry.Unavailable && v.unasked == mayHaveAsked
}

// finishQuery waits for the verdicts of a query. It repeats the calls whose verdicts are
// uncertain, and takes back the intervals of those that it has to give up.
func (c *Client) finishQuery(ctx context.Context, query *checkbatch.Query, calls []*registry.Call, unknownID bool, verdicts []Verdict) {
	sent, err := c.waitForVerdicts(ctx, query, calls, verdicts)
	if err != nil {
		c.refuseUnjudged(calls, verdicts, err)
	}
	if !sent {
		return
	}
	var uncertain []uncertainCall
	for i := range calls {
		if verdicts[i].isUncertain() {
			call := *calls[i]
			call.CallID = c.checks.CallID(query, i, calls[i])
			uncertain = append(uncertain, uncertainCall{i, call})
		}
	}
	// After an error, the request itself has been retried until its time was up.
	if len(uncertain) > 0 && err == nil {
		ctx, cancel := context.WithDeadline(ctx, query.Started.Add(c.config.Timeout))
		defer cancel()
		uncertain = c.recheck(ctx, uncertain, unknownID, verdicts)
	}
	for i := range uncertain {
		callerCanRepeat := calls[uncertain[i].index].CallID != ""
		if !callerCanRepeat {
			c.takeBack(&uncertain[i].call)
		}
	}
}

// waitForVerdicts also reports whether a node may have judged the calls. After an error
// the verdicts mean nothing.
func (c *Client) waitForVerdicts(ctx context.Context, query *checkbatch.Query, calls []*registry.Call, verdicts []Verdict) (sent bool, _ error) {
	for i := range verdicts {
		verdicts[i] = Verdict{Accepted: true}
	}
	attempts, err := c.checks.Wait(ctx, query, calls, func(i int, wire *api.Verdict) {
		verdicts[i] = verdictFromWire(wire)
	})
	if attempts > 1 {
		// The last node opened no interval for a call that it turned away, but an earlier one may have.
		for i := range verdicts {
			verdicts[i].unasked = mayHaveAsked
		}
	}
	return attempts > 0, err
}

// recheck repeats calls until the store judges them or ctx ends, and returns those that
// are still uncertain.
func (c *Client) recheck(ctx context.Context, uncertain []uncertainCall, unknownID bool, verdicts []Verdict) (givenUp []uncertainCall) {
	backoff := retry.Backoff{Initial: firstRecheckDelay}
	for len(uncertain) > 0 && backoff.Wait(ctx) {
		calls := make([]*registry.Call, len(uncertain))
		for i := range uncertain {
			calls[i] = &uncertain[i].call
		}
		answers := make([]Verdict, len(calls))
		query := c.checks.Start(ctx, calls, unknownID)
		if _, err := c.waitForVerdicts(ctx, &query, calls, answers); err != nil {
			break
		}
		var remaining []uncertainCall
		for i, answer := range answers {
			verdicts[uncertain[i].index] = answer
			if answer.unasked == nodeOverloaded {
				givenUp = append(givenUp, uncertain[i]) // an earlier attempt may have opened its interval
			} else if answer.Reason == registry.Unavailable {
				remaining = append(remaining, uncertain[i])
			}
		}
		uncertain = remaining
	}
	return append(givenUp, uncertain...)
}

// refuseUnjudged fills in and records the verdicts of calls that no node judged.
func (c *Client) refuseUnjudged(calls []*registry.Call, verdicts []Verdict, cause error) {
	text := "no node judged the call: " + api.AsError(cause).GetMessage()
	// One line in the log is enough for the refused calls, and one for the shadowed.
	var loggedRefused, loggedShadowed bool
	for i, call := range calls {
		verdict := &verdicts[i]
		*verdict = Verdict{refusal: refusal{text: text}}
		def := c.mirror.definition(call.RPCID)
		verdict.refuse(registry.Unavailable, def.Shadows(registry.Unavailable))
		logged := &loggedRefused
		if verdict.Shadowed {
			logged = &loggedShadowed
		}
		if *logged {
			var also recording.Refusal
			c.describeRefusal(&also, call.Sender.Identity, call.RPCID, verdict)
			c.recorder.RefusedAlso(&also, func() string { return text })
			continue
		}
		*logged = true
		c.recordRefusals(call.Sender.Identity, call.RPCID, 1, verdict)
	}
}
