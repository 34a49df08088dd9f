package registry

import (
	"fmt"
	"math"
	"unicode/utf8"
)

// Limits on what a request may hold. Past one, nothing changes.
const (
	MaxDocumentBytes = 4 << 20 // a manifest or a request body
	MaxNesting       = 32      // of a manifest or a request body
	MaxTextBytes     = 256     // any name or id string
	MaxCalls         = 4096    // in one check

	maxKinds       = 64
	maxDefinitions = 200_000
	maxModules     = 20_000
	maxReservedIDs = 200_000
	maxIntervalMS  = math.MaxInt32
)

// CheckText returns a [*Refusal] that names field if value is too long or is
// not UTF-8.
func CheckText(field, value string) error {
	if validText(value) {
		return nil
	}
	code, fault := textFault(value)
	return refuse(code, "%s %s", field, fault)
}

func validText(value string) bool {
	return value == "" || len(value) <= MaxTextBytes && utf8.ValidString(value)
}

// textFault says what is wrong with a value that validText rejected.
func textFault(value string) (Code, string) {
	if len(value) > MaxTextBytes {
		return LimitExceeded, fmt.Sprintf("is %d bytes; the limit is %d", len(value), MaxTextBytes)
	}
	return InvalidArgument, "is not valid UTF-8"
}
