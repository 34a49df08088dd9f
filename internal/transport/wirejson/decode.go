// Package wirejson is the JSON codec of the HTTP and NATS endpoints, for any message of
// package api. All its functions are safe for concurrent use.
//
// It exists because protojson does not suit game scripts. The decoder accepts what they
// write (0 and 1 for booleans, "" for an absent field, 42.0 for an id), but refuses an
// unknown or repeated field by name. A fault inside an item of a batch does not fail the
// request: package itemfault carries it to the service.
//
// The encoder writes every field, even if it is false or zero, and writes 64-bit integers
// as numbers. A field that needs special treatment says so with an option of options.proto.
package wirejson

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
	"github.com/shardwarden/shardwarden/registry"
)

// Decode reads a request body into message. An empty body has no fields. The
// error is an [*api.Error] that names the field.
func Decode(body []byte, message proto.Message) error {
	if len(body) > registry.MaxDocumentBytes {
		return ErrTooLarge()
	}
	body = normalize(body)
	if check, ok := message.(*api.CheckRequest); ok && decodeCheckFast(body, check) {
		return nil
	}
	return decodeByReflection(body, message)
}

func decodeByReflection(body []byte, message proto.Message) error {
	return readWithRepair(body, func(body []byte, repaired bool) error {
		proto.Reset(message)
		entries := &limits.EntryCounter{Request: message.ProtoReflect().Descriptor()}
		d := &decoder{tokens: newTokenizer(body), body: body, repaired: repaired, entries: entries}
		return d.document(message.ProtoReflect())
	})
}

// newTokenizer allows repeated names and broken text. The decoder refuses both with a better
// message, and only for the item that they are in.
func newTokenizer(body []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// Weight is the [limits.Weight] of a body. It counts each comma as a list entry.
func Weight(body []byte) int {
	return limits.Weight(len(body), bytes.Count(body, []byte{','}))
}

// normalize converts a body with a byte-order mark to UTF-8. It converts an empty one to {},
// and likewise [] and null, which is how dkjson and Luanti write an empty table.
func normalize(body []byte) []byte {
	if len(body) > 0 && body[0] >= 0xEF { // a byte-order mark
		body, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), body) // after an error, the result fails to parse
	}
	switch string(bytes.TrimSpace(body)) {
	case "", "[]", "null":
		return []byte("{}")
	default:
		return body
	}
}

// explain turns a decoding error into the most helpful error for the caller.
func explain(body []byte, err error) error {
	if known, ok := errors.AsType[*api.Error](err); ok && known.GetCode() == api.CodeLimitExceeded {
		return err
	}
	if deep := checkNesting(body); deep != nil {
		return deep
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return api.Errorf(api.CodeInvalidArgument, "%s is not valid JSON at byte %d: %v",
			fieldPath(syntax.JSONPointer), syntax.ByteOffset, syntax.Err)
	}
	return err
}

// ErrTooLarge returns the error for a body past the limit.
func ErrTooLarge() error {
	return api.Errorf(api.CodeLimitExceeded, "the request body is over the limit of 4 MiB")
}

// checkNesting need only run on a body that was refused: no message nests that deep.
func checkNesting(body []byte) error {
	tokens := newTokenizer(body)
	for tokens.StackDepth() <= registry.MaxNesting {
		if _, err := tokens.ReadToken(); err != nil {
			return nil //nolint:nilerr // a syntax error is not ours to report
		}
	}
	return api.Errorf(api.CodeLimitExceeded, "%s is past the limit of nesting, %d", fieldPath(tokens.StackPointer()), registry.MaxNesting)
}

// fieldPath turns /calls/0/side into calls[0].side.
func fieldPath(pointer jsontext.Pointer) string {
	var path strings.Builder
	for step := range pointer.Tokens() {
		if step != "" && strings.Trim(step, "0123456789") == "" {
			fmt.Fprintf(&path, "[%.20s]", step)
		} else {
			fmt.Fprintf(&path, ".%.64s", step)
		}
	}
	if path.Len() == 0 {
		return "the body"
	}
	return strings.TrimPrefix(path.String(), ".")
}
