// Package passed encodes and decodes the API's message PassedCalls: calls that have passed the
// stateless rules in the client, and need only the rate rule.
//
// It does so by hand, because generated code allocates for every call and each of its strings.
// The benchmarks compare the two. Generated code would also refuse a whole message for one
// string that is not UTF-8, whereas a node must refuse only that call. All functions are pure.
package passed

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// The field numbers of check.proto. All are below 16, so each tag is one byte.
const (
	callsField = 1 // of PassedCalls

	rpcIDField    = 1
	identityField = 2
	targetField   = 3
	callIDField   = 4
	methodField   = 5
)

// A tag has the field's number above its wire type.
const (
	typeBits   = 3
	typeMask   = 1<<typeBits - 1
	varintType = byte(protowire.VarintType)
	bytesType  = byte(protowire.BytesType)
	// continuation is set in each byte of a varint but the last.
	continuation = 0x80
)

// Call is one PassedCall.
type Call struct {
	RPCID                            int32
	Identity, Target, CallID, Method string
}

// Append adds call to a serialized PassedCalls.
//
//nolint:gosec // a negative id takes ten bytes, as in protobuf
func Append(calls []byte, call *Call) []byte {
	const fourTags = 4
	size := fourTags + protowire.SizeVarint(uint64(call.RPCID)) +
		protowire.SizeBytes(len(call.Identity)) + protowire.SizeBytes(len(call.Target)) + protowire.SizeBytes(len(call.CallID))
	if call.Method != "" {
		size += 1 + protowire.SizeBytes(len(call.Method))
	}
	calls = protowire.AppendVarint(append(calls, callsField<<typeBits|bytesType), uint64(size))
	calls = protowire.AppendVarint(append(calls, rpcIDField<<typeBits|varintType), uint64(call.RPCID))
	calls = protowire.AppendString(append(calls, identityField<<typeBits|bytesType), call.Identity)
	calls = protowire.AppendString(append(calls, targetField<<typeBits|bytesType), call.Target)
	calls = protowire.AppendString(append(calls, callIDField<<typeBits|bytesType), call.CallID)
	if call.Method == "" {
		return calls
	}
	return protowire.AppendString(append(calls, methodField<<typeBits|bytesType), call.Method)
}

// ErrMalformed is the error of [Count] and [Each].
var ErrMalformed = errors.New("passed is not a serialized PassedCalls")

// Count returns the number of calls in a serialized PassedCalls.
func Count(calls []byte) (count int, _ error) {
	for at := 0; at < len(calls); {
		var f field
		at = f.read(calls, at)
		if at < 0 {
			return 0, ErrMalformed
		}
		if f.is(callsField, protowire.BytesType) {
			count++
		}
	}
	return count, nil
}

// Each visits the calls of a serialized PassedCalls in order. Their strings share one
// allocation, and may be invalid UTF-8.
func Each(calls []byte, visit func(Call)) error {
	text := string(calls)
	for at := 0; at < len(calls); {
		var outer field
		at = outer.read(calls, at)
		if at < 0 {
			return ErrMalformed
		}
		if !outer.is(callsField, protowire.BytesType) {
			continue
		}
		var call Call
		for next := outer.start; next < at; {
			var f field
			next = f.read(calls[:at], next)
			if next < 0 {
				return ErrMalformed
			}
			switch {
			case f.is(rpcIDField, protowire.VarintType):
				call.RPCID = int32(f.varint) //nolint:gosec // as protobuf does
			case f.is(identityField, protowire.BytesType):
				call.Identity = text[f.start:next]
			case f.is(targetField, protowire.BytesType):
				call.Target = text[f.start:next]
			case f.is(callIDField, protowire.BytesType):
				call.CallID = text[f.start:next]
			case f.is(methodField, protowire.BytesType):
				call.Method = text[f.start:next]
			}
		}
		visit(call)
	}
	return nil
}

// A field is one field of a message, as it is on the wire.
type field struct {
	tag    uint64
	varint uint64 // the value, if it is a varint
	start  int    // the offset of the value, if it is bytes
}

func (f *field) is(number protowire.Number, kind protowire.Type) bool {
	return f.tag == protowire.EncodeTag(number, kind)
}

// read parses the field at that offset. It returns where the field ends, or -1 if it is malformed.
func (f *field) read(message []byte, at int) int {
	// The fast path is for short text, whose tag and length are one byte each.
	if at+1 < len(message) {
		tag := message[at]
		length := message[at+1]
		hasNumber := tag>>typeBits != 0
		if tag&(continuation|typeMask) == bytesType && hasNumber && length < continuation {
			f.tag = uint64(tag)
			f.start = at + 2
			end := f.start + int(length)
			if end > len(message) {
				return -1
			}
			return end
		}
	}

	number, kind, size := protowire.ConsumeTag(message[at:])
	if size < 0 {
		return -1
	}
	f.tag = protowire.EncodeTag(number, kind)
	at += size
	switch kind {
	case protowire.VarintType:
		f.varint, size = protowire.ConsumeVarint(message[at:])
	case protowire.BytesType:
		var value []byte
		value, size = protowire.ConsumeBytes(message[at:])
		f.start = at + size - len(value)
	default:
		size = protowire.ConsumeFieldValue(number, kind, message[at:])
	}
	if size < 0 {
		return -1
	}
	return at + size
}
