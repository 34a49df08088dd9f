package keyspace_test

import (
	"testing"

	"github.com/shardwarden/shardwarden/internal/store/keyspace"
)

func TestLayoutIsTheReleasedOne(t *testing.T) {
	keys := keyspace.New("")
	for want, got := range map[string]string{
		"shardwarden:1:":                  keys.Root,
		"shardwarden:1:{shards}:":         keys.Shards,
		"shardwarden:1:{51}:":             keys.Players[keyspace.Bucket("p1")],
		"shardwarden:1:{46}:mail:":        keys.Mail[keyspace.Bucket("eu")],
		"shardwarden:1:{history-03}:":     keys.History[keyspace.HistoryBucket("p1")],
		"shardwarden:1:{history-counts}:": keys.HistoryCounts,
		"shardwarden:1:{history-feed}:":   keys.HistoryFeed,
		"game:1:{07}:":                    keyspace.New("game").Players[7],
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
