package ratestore_test

import (
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/ratestore"
)

// The script itself is run by the tests of package connstate.
func TestCutReplyIsAFailure(t *testing.T) {
	// Limited, for 1000 µs, with a warning of 7 held back, opened by "id".
	const reply = "\x02" + "\x40\x8f\x40\x00\x00\x00\x00\x00" + "\x01" + "\x00\x00\x00\x07" + "\x00\x02id"
	result, rest := ratestore.ReadResult(reply + "\x01")
	if result.Outcome != ratestore.Limited || result.RetryAfter != time.Millisecond || !result.Warn || result.HeldBack != 7 || rest != "\x01" {
		t.Errorf("got %+v, and %q is left", result, rest)
	}
	for size := range len(reply) {
		if result, _ := ratestore.ReadResult(reply[:size]); result.Outcome != ratestore.Failed || result.Err == nil {
			t.Errorf("%d bytes give %+v", size, result)
		}
	}
}
