// Package recording counts and logs verdicts. A node and the Go client each have one
// [Recorder], so a refusal looks the same wherever it was decided.
//
// A verdict goes to two places: a tally, which its owner drains into the history or into
// a report, and the log, which is rate-limited. All methods are safe for concurrent use.
// They allocate only when a refusal starts a row of the tally or gets a line in the log.
package recording

import (
	"log/slog"

	"github.com/shardwarden/shardwarden/internal/shared/tally"
	"github.com/shardwarden/shardwarden/registry"
)

// Refusal says whose call was refused, where, and why.
type Refusal struct {
	tally.Verdict
	Shard, Identity string
}

// Recorder records the verdicts of one process.
type Recorder struct {
	tally   *tally.Tally
	logger  *slog.Logger
	limiter *LogLimiter
}

// New returns a Recorder. counts may be nil, and verdicts are then only logged.
func New(counts *tally.Tally, logger *slog.Logger) *Recorder {
	return &Recorder{tally: counts, logger: logger, limiter: NewLogLimiter()}
}

// Accepted records accepted calls. It takes no lock.
func (r *Recorder) Accepted(rpcID int32, calls int) {
	r.tally.Count(tally.Verdict{RPCID: rpcID}, int64(calls))
}

// Refused records calls with the same refusal. It calls message only if it needs the text.
func (r *Recorder) Refused(refusal *Refusal, calls int, message func() string) {
	r.addToTally(refusal, calls, message)
	r.offerLine(refusal, message)
	if calls > 1 {
		r.limiter.repeat(refusal, calls-1)
	}
}

// RefusedInTick is [Recorder.Refused] for one call inside a game's tick. Only a refusal
// that starts a row of the tally may get a line. For the others that saves reading the
// clock, which is most of the cost.
func (r *Recorder) RefusedInTick(refusal *Refusal, message func() string) {
	startedRow := r.addToTally(refusal, 1, message)
	if startedRow {
		r.offerLine(refusal, message)
	} else {
		r.limiter.repeat(refusal, 1)
	}
}

// RefusedAlso records a call that failed for the same cause as one that was just given to
// [Recorder.Refused], such as a store that is down. It gets no line of its own, because
// turning calls away must cost far less than judging them.
func (r *Recorder) RefusedAlso(refusal *Refusal, message func() string) {
	r.addToTally(refusal, 1, message)
	r.limiter.skip(refusal.Verdict)
}

// RefusedAnonymously records a refused call whose sender the caller had no room to keep.
func (r *Recorder) RefusedAnonymously(verdict tally.Verdict) {
	r.tally.Drop(verdict, 1)
	r.limiter.skip(verdict)
}

// RefusedByStore records a refusal by the rate rule. The store spaces the lines of one key
// for the whole cluster: it says whether a line is due, and how many refusals had none.
func (r *Recorder) RefusedByStore(refusal *Refusal, message string, lineIsDue bool, heldBack int) {
	r.addToTally(refusal, 1, func() string { return message })
	if !lineIsDue {
		return
	}
	if skipped, ok := r.limiter.offerSpaced(refusal.Verdict, heldBack); ok {
		r.writeLine(titleOf(refusal), refusal, message, skipped)
	}
}

// PayloadFailed records an accepted call whose payload the shard could not read.
func (r *Recorder) PayloadFailed(shard, identity string, rpcID int32, rpcName string) {
	failure := &Refusal{Verdict: tally.Verdict{RPCID: rpcID, Reason: tally.PayloadFailure}, Shard: shard, Identity: identity}
	r.addToTally(failure, 1, func() string { return "the shard could not read the payload" })
	if skipped, ok := r.limiter.offer(failure); ok {
		r.writeLine("payload could not be read", failure, rpcName, skipped)
	}
}

// Counts returns the refusals so far by reason: those that shadow waived, or the others.
// It leaves out those of [Recorder.RefusedByStore].
func (r *Recorder) Counts(shadow bool) map[registry.Reason]uint64 {
	return r.limiter.counts(shadow)
}

func (r *Recorder) addToTally(refusal *Refusal, calls int, message func() string) (startedRow bool) {
	return r.tally.AddRefusals(refusal.Shard, refusal.Identity, refusal.Verdict, int64(calls), message)
}

func (r *Recorder) offerLine(refusal *Refusal, message func() string) {
	if skipped, ok := r.limiter.offer(refusal); ok {
		r.writeLine(titleOf(refusal), refusal, message(), skipped)
	}
}

func titleOf(refusal *Refusal) string {
	if refusal.Shadow {
		return "call would be refused"
	}
	return "call refused"
}

func (r *Recorder) writeLine(title string, refusal *Refusal, detail string, skipped skippedLines) {
	// An invalid call's identity may be as long as a whole request.
	identity := refusal.Identity[:min(len(refusal.Identity), registry.MaxTextBytes)]
	fields := []any{
		"reason", refusal.Reason, "shard", refusal.Shard, "identity", identity, "rpc_id", refusal.RPCID,
		"detail", detail, "held_back", skipped.sameKey,
	}
	if skipped.otherKeys > 0 {
		fields = append(fields, "others_left_out", skipped.otherKeys)
	}
	r.logger.Warn(title, fields...)
}
