package ratestore

import (
	_ "embed"
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"time"
)

//go:embed intervals.lua
var lua string

// Lua returns the rate rule as local functions, to be built into a script.
func Lua() string { return lua }

// AppendAttempt packs attempt for read_attempt in [Lua]. One packed argument
// costs Redis far less than six for every attempt.
//
//nolint:gosec // strings are at most 256 bytes, and an interval fits 31 bits
func AppendAttempt(packed []byte, attempt *Attempt) []byte {
	var scratch [16]byte
	field := append(strconv.AppendInt(append(scratch[:0], 'i'), int64(attempt.RPCID), 10), ':')
	packed = binary.BigEndian.AppendUint16(packed, uint16(len(attempt.Shard)))
	packed = append(packed, attempt.Shard...)
	packed = binary.BigEndian.AppendUint16(packed, uint16(len(field)+len(attempt.Target)))
	packed = append(append(packed, field...), attempt.Target...)
	packed = binary.BigEndian.AppendUint16(packed, uint16(len(attempt.CallID)))
	packed = append(packed, attempt.CallID...)
	packed = binary.BigEndian.AppendUint32(packed, uint32(attempt.Interval.Milliseconds()))
	var survives byte
	if attempt.SurvivesDisconnect {
		survives = 1
	}
	return binary.BigEndian.AppendUint32(append(packed, survives), attempt.heldBack)
}

var errShortReply = errors.New("the rate script's reply ends too early")

// ReadResult unpacks the first of the joined replies of try_interval in [Lua].
func ReadResult(replies string) (result Result, rest string) {
	const limitedSize = 16 // outcome, wait, warn, held back, length of the opener
	if replies == "" {
		return Result{Err: errShortReply}, ""
	}
	if outcome := Outcome(replies[0]); outcome != Limited {
		return Result{Outcome: outcome}, replies[1:]
	}
	if len(replies) < limitedSize {
		return Result{Err: errShortReply}, ""
	}
	head := []byte(replies[:limitedSize])
	end := limitedSize + int(binary.BigEndian.Uint16(head[14:]))
	if len(replies) < end {
		return Result{Err: errShortReply}, ""
	}
	return Result{
		Outcome:    Limited,
		RetryAfter: time.Duration(math.Float64frombits(binary.BigEndian.Uint64(head[1:]))) * time.Microsecond,
		Warn:       head[9] == 1,
		HeldBack:   int(binary.BigEndian.Uint32(head[10:])),
		Opener:     replies[limitedSize:end],
	}, replies[end:]
}
