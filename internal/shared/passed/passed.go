// Package passed writes and reads the message PassedCalls of the API by hand.
// Generated code would allocate four times for each call, which is more than
// the rest of a check costs a node.
package passed

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// The field numbers of check.proto.
const (
	callsField                                                       = 1
	rpcIDField, identityField, targetField, callIDField, methodField = 1, 2, 3, 4, 5
)

// Call is a PassedCall.
type Call struct {
	RPCID                            int32
	Identity, Target, CallID, Method string
}

// Append adds call to a serialized PassedCalls.
//
//nolint:gosec // a negative id takes ten bytes, as in protobuf
func Append(calls []byte, call *Call) []byte {
	const tagBytes = 4
	size := tagBytes + protowire.SizeVarint(uint64(call.RPCID)) +
		protowire.SizeBytes(len(call.Identity)) + protowire.SizeBytes(len(call.Target)) + protowire.SizeBytes(len(call.CallID))
	if call.Method != "" {
		size += 1 + protowire.SizeBytes(len(call.Method))
	}
	calls = protowire.AppendVarint(append(calls, callsField<<3|byte(protowire.BytesType)), uint64(size))
	calls = protowire.AppendVarint(append(calls, rpcIDField<<3|byte(protowire.VarintType)), uint64(call.RPCID))
	calls = protowire.AppendString(append(calls, identityField<<3|byte(protowire.BytesType)), call.Identity)
	calls = protowire.AppendString(append(calls, targetField<<3|byte(protowire.BytesType)), call.Target)
	calls = protowire.AppendString(append(calls, callIDField<<3|byte(protowire.BytesType)), call.CallID)
	if call.Method == "" {
		return calls
	}
	return protowire.AppendString(append(calls, methodField<<3|byte(protowire.BytesType)), call.Method)
}

// ErrMalformed is the error of [Count] and [Each].
var ErrMalformed = errors.New("passed is not a serialized PassedCalls")

// Count returns the number of calls.
func Count(calls []byte) (count int, _ error) {
	for at := 0; at < len(calls); {
		var f field
		if at = f.read(calls, at); at < 0 {
			return 0, ErrMalformed
		}
		if f.is(callsField, protowire.BytesType) {
			count++
		}
	}
	return count, nil
}

// Each visits the calls in order. Their strings share one allocation, and may be
// invalid UTF-8.
func Each(calls []byte, visit func(Call)) error {
	text := string(calls)
	for at := 0; at < len(calls); {
		var outer field
		if at = outer.read(calls, at); at < 0 {
			return ErrMalformed
		}
		if !outer.is(callsField, protowire.BytesType) {
			continue
		}
		var call Call
		for next := outer.from; next < at; {
			var f field
			switch next = f.read(calls[:at], next); {
			case next < 0:
				return ErrMalformed
			case f.is(rpcIDField, protowire.VarintType):
				call.RPCID = int32(f.number) //nolint:gosec // as protobuf does
			case f.is(identityField, protowire.BytesType):
				call.Identity = text[f.from:next]
			case f.is(targetField, protowire.BytesType):
				call.Target = text[f.from:next]
			case f.is(callIDField, protowire.BytesType):
				call.CallID = text[f.from:next]
			case f.is(methodField, protowire.BytesType):
				call.Method = text[f.from:next]
			}
		}
		visit(call)
	}
	return nil
}

type field struct {
	tag    uint64
	number uint64 // of a varint
	from   int    // where bytes begin
}

func (f *field) is(number protowire.Number, kind protowire.Type) bool {
	return f.tag == protowire.EncodeTag(number, kind)
}

// read returns where the field ends, or -1.
func (f *field) read(message []byte, at int) int {
	// Nearly every field is short text with a small number.
	if at+1 < len(message) && message[at]&0x87 == byte(protowire.BytesType) && message[at] > 7 && message[at+1] < 0x80 {
		if f.tag, f.from = uint64(message[at]), at+2; f.from+int(message[at+1]) > len(message) {
			return -1
		}
		return f.from + int(message[at+1])
	}
	number, kind, size := protowire.ConsumeTag(message[at:])
	if size < 0 {
		return -1
	}
	f.tag, at = protowire.EncodeTag(number, kind), at+size
	switch kind {
	case protowire.VarintType:
		f.number, size = protowire.ConsumeVarint(message[at:])
	case protowire.BytesType:
		var value []byte
		value, size = protowire.ConsumeBytes(message[at:])
		f.from = at + size - len(value)
	default:
		size = protowire.ConsumeFieldValue(number, kind, message[at:])
	}
	if size < 0 {
		return -1
	}
	return at + size
}
