package wirejson

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/parse"
)

func expected(field protoreflect.FieldDescriptor) string {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return "true, false, 1 or 0"
	case protoreflect.Int32Kind:
		return "a whole number of 32 bits"
	case protoreflect.Int64Kind, protoreflect.Uint64Kind:
		return "a whole number"
	case protoreflect.DoubleKind:
		return "a number"
	case protoreflect.BytesKind:
		return "base64"
	default:
		return "text"
	}
}

// parseScalar parses a value from its text, whether or not that was quoted.
func parseScalar(text string, field protoreflect.FieldDescriptor) (protoreflect.Value, error) {
	switch field.Kind() {
	case protoreflect.StringKind:
		return protoreflect.ValueOfString(text), nil
	case protoreflect.BytesKind:
		if data, err := base64.StdEncoding.DecodeString(text); err == nil {
			return protoreflect.ValueOfBytes(data), nil
		}
	case protoreflect.BoolKind:
		if truth, err := strconv.ParseBool(strings.TrimSpace(text)); err == nil {
			return protoreflect.ValueOfBool(truth), nil
		}
		if number, ok := parse.Float(text); ok && (number == 0 || number == 1) {
			return protoreflect.ValueOfBool(number == 1), nil
		}
	case protoreflect.DoubleKind:
		if number, ok := parse.Float(text); ok {
			return protoreflect.ValueOfFloat64(number), nil
		}
	default:
		return parseInteger(strings.TrimSpace(text), field)
	}
	return protoreflect.Value{}, errWrongType(text, field)
}

func errWrongType(text string, field protoreflect.FieldDescriptor) error {
	return fmt.Errorf("must be %s, not %.64q", expected(field), text)
}

func parseInteger(text string, field protoreflect.FieldDescriptor) (protoreflect.Value, error) {
	digits, err := plainNumber(text)
	if err != nil && field.Kind() != protoreflect.Int32Kind {
		return protoreflect.Value{}, err
	}
	if count, ok := inUnitOf(field, text); ok {
		digits = strconv.FormatInt(count, 10)
	}
	switch field.Kind() {
	case protoreflect.Int32Kind:
		if number, err := strconv.ParseInt(digits, 10, 32); err == nil {
			return protoreflect.ValueOfInt32(int32(number)), nil
		}
	case protoreflect.Int64Kind:
		if number, err := strconv.ParseInt(digits, 10, 64); err == nil {
			return protoreflect.ValueOfInt64(number), nil
		}
	default:
		if number, err := strconv.ParseUint(digits, 10, 64); err == nil {
			return protoreflect.ValueOfUint64(number), nil
		}
	}
	return protoreflect.Value{}, errWrongType(text, field)
}

// inUnitOf reads a duration such as "0.5s", if the field's name ends in a unit and the
// duration is a whole number of those.
func inUnitOf(field protoreflect.FieldDescriptor, text string) (count int64, ok bool) {
	var unit time.Duration
	switch name := string(field.Name()); {
	case strings.HasSuffix(name, "_ms"):
		unit = time.Millisecond
	case strings.HasSuffix(name, "_seconds"):
		unit = time.Second
	default:
		return 0, false
	}
	duration, err := parse.Duration(text)
	return int64(duration / unit), err == nil && duration%unit == 0
}

const (
	// From maxExactFloat on, a float64 cannot tell neighbouring integers apart.
	maxExactFloat = 1 << 53
	// Lua writes 14 digits. From maxExactExponent on, it drops the rest and adds an exponent.
	maxExactExponent = 1e14
)

// plainNumber writes a whole number that has a point or an exponent as digits alone, because
// to Lua and GDScript 42.0 is 42. It fails if digits may have been lost on the way, since two
// ids could then be taken for one. It returns any other text as it is, and so an integer of
// any length stays exact.
func plainNumber(text string) (string, error) {
	if !strings.ContainsAny(text, ".eE") {
		return text, nil
	}
	number, isNumber := parse.Float(text)
	hasExponent := strings.ContainsAny(text, "eE")
	switch size := math.Abs(number); {
	case !isNumber || number != math.Trunc(number):
		return text, nil
	case math.IsInf(number, 0):
		return text, errors.New("is not a finite number")
	case size >= maxExactFloat || hasExponent && size >= maxExactExponent:
		return text, fmt.Errorf("is %.64s, which has been rounded; send a number this long as a string", text)
	default:
		return strconv.FormatInt(int64(number), 10), nil
	}
}

// DecodeQuery reads the query of a GET into message, by the rules of [Decode].
func DecodeQuery(query url.Values, message proto.Message) error {
	reflected := message.ProtoReflect()
	fields := reflected.Descriptor().Fields()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		field := fields.ByName(protoreflect.Name(name))
		switch {
		case field == nil || field.IsList() || field.Message() != nil:
			return api.Errorf(api.CodeInvalidArgument, "%.64q is not a known field; the fields are: %s", name, fieldNames{fields})
		case len(query[name]) > 1:
			return api.Errorf(api.CodeInvalidArgument, "%s is given twice", name)
		case query.Get(name) == "":
			continue
		}
		value, err := parseScalar(query.Get(name), field)
		if err != nil {
			return api.Errorf(api.CodeInvalidArgument, "%s %v", name, err)
		}
		reflected.Set(field, value)
	}
	if field := optionsOf(reflected.Descriptor()).alwaysPresent; field != nil && query.Get(string(field.Name())) == "" {
		return api.Errorf(api.CodeInvalidArgument, "the query needs %s", field.Name())
	}
	return nil
}
