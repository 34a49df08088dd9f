package registry

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"
)

// Limits on what a request may hold. A request that exceeds one is refused whole.
const (
	MaxDocumentBytes = 4 << 20 // a manifest or a request body
	MaxNesting       = 32      // of a manifest or a request body
	MaxTextBytes     = 256     // any name or id string
	MaxCalls         = 4096    // in one check

	maxKinds       = 64
	maxDefinitions = 200_000
	maxModules     = 20_000
	maxReservedIDs = 200_000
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
	return textBits(value)&highBits == 0 || len(value) <= MaxTextBytes && utf8.ValidString(value)
}

const highBits = 0x8080808080808080

// textBits returns the bitwise OR of the bytes of text, read in words that may overlap.
// None of highBits is set in it if text is ASCII and within the limit.
func textBits(text string) (bits uint64) {
	size := len(text)
	switch {
	case size > MaxTextBytes:
		return highBits
	case size >= 8:
		for at := 0; at < size-8; at += 8 {
			bits |= binary.LittleEndian.Uint64([]byte(text[at : at+8]))
		}
		return bits | binary.LittleEndian.Uint64([]byte(text[size-8:]))
	case size >= 4:
		return uint64(binary.LittleEndian.Uint32([]byte(text[:4])) | binary.LittleEndian.Uint32([]byte(text[size-4:])))
	case size > 0:
		return uint64(text[0] | text[size/2] | text[size-1])
	default:
		return 0
	}
}

// textFault says what is wrong with a value that validText rejected.
func textFault(value string) (Code, string) {
	if len(value) > MaxTextBytes {
		return LimitExceeded, fmt.Sprintf("is %d bytes; the limit is %d", len(value), MaxTextBytes)
	}
	return InvalidArgument, "is not valid UTF-8"
}
