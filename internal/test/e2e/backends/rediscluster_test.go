package backends

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// inBucket returns identities whose keys have that bucket's hash tag, and so share a slot.
func inBucket(bucket uint32, count int) (identities []string) {
	for i := 0; len(identities) < count; i++ {
		if identity := "b" + strconv.Itoa(i); crc32.ChecksumIEEE([]byte(identity))%64 == bucket {
			identities = append(identities, identity)
		}
	}
	return identities
}

// migrationErrors returns each master's count of the errors by which Redis says that a
// slot is being moved.
func migrationErrors(t *testing.T, cluster *rig.RedisCluster) (counts string) {
	t.Helper()
	for _, master := range cluster.Masters {
		stats, err := master.Do(t.Context(), "INFO", "errorstats").Text()
		testkit.Must(t, err)
		counts += fmt.Sprint(regexp.MustCompile(`errorstat_(ASK|TRYAGAIN):count=\d+`).FindAllString(stats, -1))
	}
	return counts
}

func TestSlotMigrationUnderChecks(t *testing.T) {
	t.Parallel()
	cluster := testkit.RedisCluster(t)
	for _, master := range cluster.Masters {
		testkit.Must(t, master.Do(t.Context(), documentedACL(t)...).Err())
	}
	s := start(t, "n1", "--redis", "redis://shardwarden:"+secret+"@"+cluster.Masters[0].Address())
	s.wantWorking()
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
			if err := errors.Join(s.checkVerdicts(ratedRPC, "rate_limited", moving...), s.checkVerdicts(ratedRPC, "accepted", newIdentities(20)...)); err != nil {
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
				return errors.New("the checks make no progress")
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
		// While the slot is split between two masters, a call in it waits, and others go on.
		before := migrationErrors(t, cluster)
		checks.Go(func() error { return s.checkVerdicts(ratedRPC, "accepted", newcomer) })
		testkit.Eventually(t, func() error {
			if migrationErrors(t, cluster) == before {
				return errors.New("no check has reached the slot")
			}
			return nil
		})
		testkit.Must(t, s.checkField("/v1/marks/should-send", fmt.Sprintf(`{"shard": "eu", "identity": %q, "module": "Mod"}`, staying[0]), "send", true))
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
	s.wantWorking()
}

func TestPausedMasterSparesTheOthers(t *testing.T) {
	t.Parallel()
	cluster := testkit.RedisCluster(t)
	s := start(t, "n1", "--redis", cluster.URL(), "--store-timeout", "1s")
	paused := cluster.Masters[0]
	var stuck, spared string // identities on the paused master, and on another
	for bucket := range uint32(64) {
		if paused.Do(t.Context(), "EXISTS", fmt.Sprintf("{%02d}", bucket)).Err() == nil {
			stuck = inBucket(bucket, 1)[0]
		} else {
			spared = inBucket(bucket, 1)[0]
		}
	}
	isJudged := func(identity string) func() error {
		return func() error { return s.checkVerdicts(ratedRPC, "rate_limited", identity) }
	}
	paused.Signal(syscall.SIGSTOP)
	s.expect("unavailable", stuck)
	testkit.Eventually(t, isJudged(spared))
	paused.Signal(syscall.SIGCONT)
	testkit.Eventually(t, isJudged(stuck))
}
