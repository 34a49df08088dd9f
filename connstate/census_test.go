package connstate_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/store/keyspace"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func TestThousandsOfShardsWithPlayersInOneBucketAreAllCounted(t *testing.T) {
	t.Parallel()
	const shards = 2010
	var identities []string
	for i := 0; len(identities) < shards; i++ {
		identity := fmt.Sprint("p", i)
		if keyspace.Bucket(identity) == 0 {
			identities = append(identities, identity)
		}
	}
	w := newWorld(t, standalone)
	w.start(shards, func(i int) error {
		shard := fmt.Sprint("s", i)
		_, _, beatErr := w.Heartbeat(w.ctx, connstate.Heartbeat{Shard: shard})
		_, err := w.Connect(w.ctx, connstate.Connect{Stay: connstate.Stay{Shard: shard, Identity: identities[i]}})
		return errors.Join(beatErr, err)
	})()

	counts, err := w.Census(w.ctx)
	testkit.Must(t, err)
	listed, err := w.Shards(w.ctx)
	testkit.Must(t, err)
	if len(counts) != shards || counts["s0"] != 1 || len(listed) != shards {
		t.Errorf("of %d shards, %d are counted and %d listed; s0 has %d players", shards, len(counts), len(listed), counts["s0"])
	}
}
