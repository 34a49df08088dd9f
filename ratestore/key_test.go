package ratestore_test

import (
	"testing"

	"github.com/shardwarden/shardwarden/ratestore"
)

func TestParseKey(t *testing.T) {
	const stored = "\x00\x10\xfffffffffeab\xfem\xfdeu"
	if key, ok := ratestore.ParseKey(stored); !ok || key != (ratestore.Key{RPCID: -2, Target: "ab", Method: "m", Shard: "eu"}) {
		t.Errorf("got %+v, %t", key, ok)
	}
	for _, broken := range []string{"", stored[:10], stored[:15], stored + "x", "\x00\x09x00000001", "\x00\x09\xff0000000g"} {
		if key, ok := ratestore.ParseKey(broken); ok {
			t.Errorf("%q is read as %+v", broken, key)
		}
	}
}
