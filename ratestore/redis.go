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
	//go:embed lua/intervals.lua
	intervalsLua string
	//go:embed lua/merge.lua
	mergeLua string
)

// Lua returns the rate rule as local functions, to be built into a script. The first part
// is all that an ordinary attempt needs. The second needs the first, and adds bursts,
// merging, and storage for any number of intervals. The Lua serves the scripts of package
// connstate, and the names in it may change with them.
func Lua() (rule, full string) { return ruleLua, burstLua + intervalsLua + mergeLua }

// AppendAttempt packs an attempt for a script, in the formats of Lua's struct library. One
// packed argument costs Redis far less than several for every attempt.
//
//	B    1 if the settings follow, or 0 if they are those of previous, which may be nil
//	c8   the opener
//	Hc0  the key of its entry
//
// The settings are:
//
//	Hc0  the shard
//	I4   the interval in milliseconds
//	B    whether it survives a disconnect
//	I4   refusals held back
//	H    the burst
//	I4   the tolerance in milliseconds
//
//nolint:gosec // strings are at most 256 bytes, an interval fits 31 bits and a burst 10
func AppendAttempt(packed []byte, attempt, previous *Attempt) []byte {
	differs := previous == nil ||
		previous.Shard != attempt.Shard ||
		previous.Interval != attempt.Interval ||
		previous.SurvivesDisconnect != attempt.SurvivesDisconnect ||
		previous.heldBack != attempt.heldBack ||
		previous.Burst != attempt.Burst ||
		previous.Tolerance != attempt.Tolerance
	key := attempt.key()
	packed = appendBool(packed, differs)
	packed = binary.BigEndian.AppendUint64(packed, attempt.Opener())
	packed = binary.BigEndian.AppendUint16(packed, uint16(key.storedBytes()))
	packed = key.appendStored(packed)
	if !differs {
		return packed
	}
	packed = binary.BigEndian.AppendUint16(packed, uint16(len(attempt.Shard)))
	packed = append(packed, attempt.Shard...)
	packed = binary.BigEndian.AppendUint32(packed, uint32(attempt.Interval.Milliseconds()))
	packed = appendBool(packed, attempt.SurvivesDisconnect)
	packed = binary.BigEndian.AppendUint32(packed, attempt.heldBack)
	packed = binary.BigEndian.AppendUint16(packed, uint16(attempt.Burst))
	return binary.BigEndian.AppendUint32(packed, uint32(attempt.Tolerance.Milliseconds()))
}

func appendBool(packed []byte, value bool) []byte {
	if value {
		return append(packed, 1)
	}
	return append(packed, 0)
}

var errBadReply = errors.New("the rate script's reply cannot be read")

// ReadResults fills in results from a script's reply. The reply lists the attempts that
// were not plainly accepted: for each, its number, its outcome and, if it is Limited, the
// details. positions gives the index in results of each attempt.
func ReadResults(reply []byte, positions []int, results []Result) error {
	const outcomeAt, detailsAt = 2, 3
	for _, i := range positions {
		results[i] = Result{Outcome: Accepted}
	}
	for len(reply) > 0 {
		if len(reply) < detailsAt || int(binary.BigEndian.Uint16(reply)) >= len(positions) {
			return errBadReply
		}
		result := &results[positions[binary.BigEndian.Uint16(reply)]]
		result.Outcome = Outcome(reply[outcomeAt])
		reply = reply[detailsAt:]
		if result.Outcome == acceptedBlind || result.Outcome == acceptedForeign {
			*result = Result{Outcome: Accepted, Blind: true, Foreign: result.Outcome == acceptedForeign}
		}
		if result.Outcome == Limited {
			size, ok := result.readRefusal(reply)
			if !ok {
				return errBadReply
			}
			reply = reply[size:]
		}
	}
	return nil
}

// readRefusal reads the details of REFUSAL in lua/rule.lua, and returns their size.
func (r *Result) readRefusal(details []byte) (size int, ok bool) {
	const warnAt, heldBackAt, openerAt, countAt, earlierAt = 8, 9, 13, 21, 23
	if len(details) < earlierAt {
		return 0, false
	}
	r.RetryAfter = time.Duration(math.Float64frombits(binary.BigEndian.Uint64(details))) * time.Microsecond
	r.Warn = details[warnAt] == 1
	r.HeldBack = int(binary.BigEndian.Uint32(details[heldBackAt:]))
	r.Opener = binary.BigEndian.Uint64(details[openerAt:])
	count := int(binary.BigEndian.Uint16(details[countAt:]))
	r.unlisted = count > maxListed
	if r.unlisted {
		return earlierAt, true
	}
	size = earlierAt + count*openerBytes
	if len(details) < size {
		return 0, false
	}
	r.earlier = openers(details[earlierAt:size])
	return size, true
}
