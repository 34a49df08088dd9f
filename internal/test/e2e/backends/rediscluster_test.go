package backends

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func inBucket(bucket uint32, count int) (identities []string) {
	for i := 0; len(identities) < count; i++ {
		if identity := "b" + strconv.Itoa(i); crc32.ChecksumIEEE([]byte(identity))%64 == bucket {
			identities = append(identities, identity)
		}
	}
	return identities
}

func TestSlotMigrationUnderChecks(t *testing.T) {
	t.Parallel()
	cluster := testkit.RedisCluster(t)
	for _, master := range cluster.Masters {
		testkit.Must(t, master.Do(t.Context(), documentedACL(t)...).Err())
	}
	s := start(t, "n1", "--redis", "redis://shardwarden:"+secret+"@"+cluster.Masters[0].Address())
	s.works()
	moving, staying := inBucket(7, 60), inBucket(8, 1)
	s.expect("accepted", moving...)
	s.expect("accepted", staying...)

	ctx := testkit.Context(t)
	var rounds atomic.Int64
	checks, running := errgroup.WithContext(ctx)
	running, stop := context.WithCancel(running)
	defer stop()
	checks.Go(func() error {
		for running.Err() == nil {
			if err := errors.Join(s.verdicts(ratedRPC, "rate_limited", moving...), s.verdicts(ratedRPC, "accepted", crowd(20)...)); err != nil {
				return err
			}
			rounds.Add(1)
		}
		return nil
	})
	awaitRound := func() {
		before := rounds.Load()
		testkit.Eventually(t, func() error {
			if rounds.Load() == before && running.Err() == nil {
				return errors.New("the checks stand still")
			}
			return nil
		})
	}
	unseen := inBucket(7, 63)[60:]
	for _, newcomer := range unseen { // once around the masters
		awaitRound()
		migration, err := cluster.BeginMigration(ctx, "{07}")
		testkit.Must(t, err)
		_, err = migration.MoveKeys(ctx, 30)
		testkit.Must(t, err)
		// With the slot in two halves, a call in it waits, and others go on.
		checks.Go(func() error { return s.verdicts(ratedRPC, "accepted", newcomer) })
		testkit.Must(t, s.answers("/v1/marks/should-send", fmt.Sprintf(`{"shard": "eu", "identity": %q, "module": "Mod"}`, staying[0]), "send", true))
		testkit.Must(t, migration.Finish(ctx))
	}
	awaitRound()
	stop()
	testkit.Must(t, checks.Wait())
	s.expect("rate_limited", unseen...)

	for _, master := range cluster.Masters {
		testkit.Must(t, master.Do(ctx, "SCRIPT", "FLUSH").Err())
	}
	testkit.Must(t, s.post("/v1/missions/finish", `{"all": true}`, new(any)))
	s.expect("accepted", moving...)
	s.works()
}

func TestPausedMasterSparesTheOthers(t *testing.T) {
	t.Parallel()
	cluster := testkit.RedisCluster(t)
	s := start(t, "n1", "--redis", cluster.URL(), "--store-timeout", "1s")
	paused := cluster.Masters[0]
	var buckets [2]uint32 // one elsewhere, one on the paused master
	for bucket := range uint32(64) {
		if paused.Do(t.Context(), "EXISTS", fmt.Sprintf("{%02d}", bucket)).Err() == nil {
			buckets[1] = bucket
		} else {
			buckets[0] = bucket
		}
	}
	spared, stuck := inBucket(buckets[0], 1)[0], inBucket(buckets[1], 1)[0]
	isJudged := func(identity string) func() error {
		return func() error { return s.verdicts(ratedRPC, "rate_limited", identity) }
	}
	paused.Signal(syscall.SIGSTOP)
	s.expect("unavailable", stuck)
	testkit.Eventually(t, isJudged(spared))
	paused.Signal(syscall.SIGCONT)
	testkit.Eventually(t, isJudged(stuck))
}
