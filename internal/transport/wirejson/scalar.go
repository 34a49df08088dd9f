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

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardwarden/shardwarden/api"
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
	switch kind := field.Kind(); kind {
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
	default:
		// Every integer in the API that is within its limit fits a float64 exactly.
		number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil && !errors.Is(err, strconv.ErrRange) {
			break
		}
		whole := number == math.Trunc(number)
		switch {
		case kind == protoreflect.DoubleKind:
			return protoreflect.ValueOfFloat64(number), nil
		case kind == protoreflect.Int32Kind && whole && number >= math.MinInt32 && number <= math.MaxInt32:
			return protoreflect.ValueOfInt32(int32(number)), nil
		case kind == protoreflect.Int64Kind && whole && math.Abs(number) < math.MaxInt64:
			return protoreflect.ValueOfInt64(int64(number)), nil
		case kind == protoreflect.Uint64Kind && whole && number >= 0 && number < math.MaxInt64:
			return protoreflect.ValueOfUint64(uint64(number)), nil
		}
	}
	return protoreflect.Value{}, fmt.Errorf("must be %s, not %.64q", expected(field), text)
}

// DecodeQuery reads the query of a GET into message, by the rules of [Decode].
func DecodeQuery(query url.Values, message proto.Message) error {
	reflected := message.ProtoReflect()
	fields := reflected.Descriptor().Fields()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		field := fields.ByName(protoreflect.Name(name))
		switch {
		case field == nil || field.IsList() || field.Message() != nil:
			return api.Errorf(api.CodeInvalidArgument, "%.64q is not a known field; the fields are: %s", name, fieldNames(fields))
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
