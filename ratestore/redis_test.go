package ratestore_test

import (
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/ratestore"
)

// The script itself is run by the tests of package connstate.
func TestTruncatedReplyIsAnError(t *testing.T) {
	// Attempt 1 is limited for 1000 µs, with a warning of 7 held back, in a burst of two.
	const limited = "\x00\x01\x02" + "\x40\x8f\x40\x00\x00\x00\x00\x00" + "\x01" + "\x00\x00\x00\x07" + "a digest" + "\x00\x01" + "\x00one more"
	results := make([]ratestore.Result, 4)
	err := ratestore.ReadResults([]byte(limited+"\x00\x03\x03"), []int{0, 1, 2, 3}, results)
	if second := results[1]; err != nil || outcomes(results) != "ALAT" || second.RetryAfter != time.Millisecond || !second.Warn || second.HeldBack != 7 {
		t.Errorf("got %+v, %v", results, err)
	}
	for size := 1; size < len(limited); size++ {
		if ratestore.ReadResults([]byte(limited[:size]), []int{0, 1, 2, 3}, results) == nil {
			t.Errorf("%d bytes are read", size)
		}
	}
	if ratestore.ReadResults([]byte(limited), []int{0}, results) == nil {
		t.Error("the refusal of an attempt that was never made is read")
	}
}
