package ratestore

import (
	_ "embed"
	"encoding/binary"
	"errors"
	"math"
	"time"
)

var (
	//go:embed lua/rule.lua
	ruleLua string
	//go:embed lua/burst.lua
	burstLua string
	//go:embed lua/crowd.lua
	crowdLua string
	//go:embed lua/merge.lua
	mergeLua string
)

// Lua returns local functions, to be built into a script: what an ordinary attempt
// needs of the rate rule, and the rest: bursts, hand-overs, and what keeps all the
// intervals of an identity, however many.
func Lua() (rule, crowd string) { return ruleLua, burstLua + crowdLua + mergeLua }

// AppendAttempt packs attempt for a script, in the formats of its struct library.
// One packed argument costs Redis far less than six for every attempt.
//
//	B    whether the last line follows; if not, that of previous holds
//	c8   the opener
//	Hc0  the key of its entry
//
//	Hc0 I4 B I4 H I4  shard, milliseconds, survives, refusals held back, burst, tolerance
//
//nolint:gosec // strings are at most 256 bytes, an interval fits 31 bits and a burst 10
func AppendAttempt(packed []byte, attempt, previous *Attempt) []byte {
	differs := previous == nil || previous.Shard != attempt.Shard || previous.Interval != attempt.Interval ||
		previous.SurvivesDisconnect != attempt.SurvivesDisconnect || previous.heldBack != attempt.heldBack || previous.Burst != attempt.Burst ||
		previous.Tolerance != attempt.Tolerance
	packed = binary.BigEndian.AppendUint64(appendBool(packed, differs), attempt.Opener())

	key := attempt.key()
	packed = key.appendStored(binary.BigEndian.AppendUint16(packed, uint16(key.storedBytes())))
	if !differs {
		return packed
	}
	packed = append(binary.BigEndian.AppendUint16(packed, uint16(len(attempt.Shard))), attempt.Shard...)
	packed = binary.BigEndian.AppendUint32(packed, uint32(attempt.Interval.Milliseconds()))
	packed = binary.BigEndian.AppendUint32(appendBool(packed, attempt.SurvivesDisconnect), attempt.heldBack)
	packed = binary.BigEndian.AppendUint16(packed, uint16(attempt.Burst))
	return binary.BigEndian.AppendUint32(packed, uint32(attempt.Tolerance.Milliseconds()))
}

func appendBool(packed []byte, truth bool) []byte {
	if truth {
		return append(packed, 1)
	}
	return append(packed, 0)
}

var errBadReply = errors.New("the rate script's reply cannot be read")

// ReadResults fills in results from a script's reply: the refusals of
// [Lua], each after the number of its attempt. The other
// attempts were accepted. positions says where each has its place in results.
func ReadResults(reply []byte, positions []int, results []Result) error {
	const headBytes, limitedBytes = 3, 23 // number, outcome; wait, warn, held back, opener, count of earlier ones
	for _, i := range positions {
		results[i] = Result{Outcome: Accepted}
	}
	for len(reply) > 0 {
		if len(reply) < headBytes || int(binary.BigEndian.Uint16(reply)) >= len(positions) {
			return errBadReply
		}
		result := &results[positions[binary.BigEndian.Uint16(reply)]]
		result.Outcome = Outcome(reply[2])
		reply = reply[headBytes:]
		if result.Outcome == acceptedBlind || result.Outcome == acceptedForeign {
			*result = Result{Outcome: Accepted, Blind: true, Foreign: result.Outcome == acceptedForeign}
		}
		if result.Outcome != Limited {
			continue
		}
		if len(reply) < limitedBytes {
			return errBadReply
		}
		result.RetryAfter = time.Duration(math.Float64frombits(binary.BigEndian.Uint64(reply))) * time.Microsecond
		result.Warn, result.HeldBack = reply[8] == 1, int(binary.BigEndian.Uint32(reply[9:]))
		earlier := int(binary.BigEndian.Uint16(reply[21:]))
		result.Opener, result.unlisted, reply = binary.BigEndian.Uint64(reply[13:]), earlier > maxListed, reply[limitedBytes:]
		if result.unlisted {
			continue
		}
		if len(reply) < earlier*openerBytes {
			return errBadReply
		}
		result.earlier, reply = openers(reply[:earlier*openerBytes]), reply[earlier*openerBytes:]
	}
	return nil
}
