package connstate_test

import (
	"fmt"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/ratestore"
)

// The language of the transcripts is in commands_test.go.
func TestTranscripts(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/transcripts/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("found no transcripts", err)
	}
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		testkit.Must(t, err)
		for _, story := range archive.Files {
			t.Run(story.Name, func(t *testing.T) {
				eachBackend(t, allBackends, func(_ *testing.T, w *world) { w.play(string(story.Data)) })
			})
		}
	}
}

func attemptOf(identity, target string) ratestore.Attempt {
	return ratestore.Attempt{Shard: "eu", Identity: identity, RPCID: 1, Target: target, Interval: time.Hour}
}

func (w *world) mustAccept(attempts []ratestore.Attempt) {
	w.t.Helper()
	for i, result := range w.open(attempts...) {
		if result.Outcome != ratestore.Accepted {
			w.t.Fatalf("%+v got %+v", attempts[i], result)
		}
	}
}

func TestBatchIsDecidedInOrder(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(t *testing.T, w *world) {
		// More than one script takes, over every bucket.
		const identities = 300
		var attempts []ratestore.Attempt
		for i := range 3 * identities {
			attempt := attemptOf(strconv.Itoa(i%identities), "")
			attempt.Interval = time.Duration(i+1) * time.Second
			attempts = append(attempts, attempt)
		}
		for i, result := range w.open(attempts...) {
			outcome, wait := ratestore.Limited, attempts[i%identities].Interval
			if i < identities {
				outcome, wait = ratestore.Accepted, 0
			}
			if result.Outcome != outcome || result.RetryAfter != wait {
				t.Fatalf("attempt %d got %+v", i, result)
			}
		}
	})
}

func TestSimultaneousRequestsHaveOneWinner(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(t *testing.T, w *world) {
		for line, win := range map[string]string{"check eu p1": "accepted", "claim eu p1 Mod": "send", "connect eu p2 conn=1": "new"} {
			var winners atomic.Int32
			var callers sync.WaitGroup
			for range 50 {
				callers.Go(func() {
					if w.do(line) == win {
						winners.Add(1)
					}
				})
			}
			callers.Wait()
			if winners.Load() != 1 {
				t.Errorf("%q has %d winners", line, winners.Load())
			}
		}
	})
}

func TestLimitOnOpenIntervals(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(_ *testing.T, w *world) {
		var attempts []ratestore.Attempt
		for i := range 4095 {
			attempts = append(attempts, attemptOf("p1", strconv.Itoa(i)))
		}
		w.mustAccept(attempts)
		w.play(`
			check eu p1 target=last for=1s id=a => accepted
			check eu p1 target=more => too_many
			check eu p1 target=last id=a => accepted
			check eu p1 target=0 => limited 1h0m0s warn=0
			check eu p2 target=more => accepted
			wait 999ms
			check eu p1 target=more => too_many
			wait 1ms
			check eu p1 target=more => accepted
			check eu p1 target=last => too_many
			wait 1h`)
		w.mustAccept(attempts)
		w.play(`
			check eu p1 target=last => accepted
			check eu p1 target=more => too_many
			disconnect eu p1 => cleared
			check eu p1 target=more => accepted`)
	})
}

func TestClosedIntervalsDoNotCountTowardsTheLimit(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(_ *testing.T, w *world) {
		w.play("check eu p1 target=long for=100h => accepted")
		for round := range 5 {
			var attempts []ratestore.Attempt
			for i := range 1000 {
				attempts = append(attempts, attemptOf("p1", fmt.Sprint(round, "/", i)))
			}
			w.mustAccept(attempts)
			w.wait(time.Hour)
		}
		w.play("check eu p1 target=long => limited 95h0m0s warn=0")
	})
}

func TestLimitOnMarks(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(_ *testing.T, w *world) {
		modules := "0"
		for i := 1; i < 1023; i++ {
			modules += "," + strconv.Itoa(i)
		}
		const refused = " => error: an identity may have at most 1024 marks\n"
		w.play("connect eu p1 conn=1 claim=" + modules + ",A,B" + refused +
			"connect eu p1 conn=1 claim=" + modules + ",0,0 => new send=" + modules + "\n" +
			"connect us p1 conn=2 claim=A,B" + refused +
			"claim eu p1 A conn=1 => send\n" +
			"claim eu p1 B" + refused +
			"mark_sent eu p1 B" + refused + `
			mark_sent eu p1 A => ok
			should_send eu p1 B => send
			release eu p1 A => ok
			claim eu p1 B => send
			connect us p1 conn=2 claim=A,B +fresh => moved from=eu send=A,B`)
	})
}

func TestFinishTakesManyChunks(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(_ *testing.T, w *world) {
		// All in one bucket, where Redis must page through them.
		var attempts []ratestore.Attempt
		for i := 0; len(attempts) < 500; i++ {
			if identity := strconv.Itoa(i); bucketOf(identity) == 7 {
				attempts = append(attempts, attemptOf(identity, ""))
			}
		}
		w.mustAccept(attempts)
		w.play("check us p1 => accepted\nfinish eu => cleared=500\ncheck us p1 => limited ...")
		for i := range attempts {
			attempts[i].CallID = ""
		}
		w.mustAccept(attempts)
		w.play("finish_all => cleared=501")
	})
}

var awkwardNames = []string{
	"a", "A", "a:", ":a", "a:a", ":", "1:a", "{a}", "{", "}", "{}", "{00}:p:a", "*", "a*", "?", " ", "a a", "a ",
	"\x00", "a\x00", "a\x00a", "\r\n", "%s", "p:a", "s:a", "shards", "r", "s", "i1:", "Игрок", "玩家", "لاعب", "\u00e9", "e\u0301", "🎮",
}

func TestNamesNeverCollide(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(t *testing.T, w *world) {
		var attempts []ratestore.Attempt
		for _, first := range awkwardNames {
			attempts = append(attempts, ratestore.Attempt{Shard: first, RPCID: 1, Interval: time.Hour})
			for _, second := range awkwardNames {
				attempt := attemptOf(first, second)
				attempt.Shard = first
				attempts = append(attempts, attempt)
			}
		}
		w.mustAccept(attempts)
		for _, name := range awkwardNames {
			stay := connstate.Stay{Shard: name, Identity: name, Connection: name}
			arrival, err := w.Connect(w.ctx, connstate.Connect{Stay: stay, Mission: name, Claim: awkwardNames})
			if err != nil || arrival.Outcome != connstate.Arrived || fmt.Sprintf("%q", arrival.Send) != fmt.Sprintf("%q", awkwardNames) {
				t.Fatalf("connecting %q: %+v, %v", name, arrival, err)
			}
		}
		for _, name := range awkwardNames {
			// The player, and the shard's own singleplayer calls.
			if finish, err := w.FinishMission(w.ctx, name, name); err != nil || finish.Cleared != 2 {
				t.Fatalf("finishing %q: %+v, %v", name, finish, err)
			}
		}
	})
}

func TestEndedConnectionsNeverCollide(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(_ *testing.T, w *world) {
		w.play(`
			disconnect a:b p1 conn=c => stale
			connect a p1 conn=:bc => new
			connect a p1 conn=b:c => reconnected
			connect a: p1 conn=bc => moved from=a
			connect a:b p1 conn=c => stale`)
	})
}

func TestOwnerAndProbes(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(t *testing.T, w *world) {
		for _, step := range [][3]string{{"", "", ""}, {"", "a", "a"}, {"", "b", "a"}, {"a", "b", "b"}, {"a", "b", "b"}} {
			if owner, err := w.SwapOwner(w.ctx, step[0], step[1]); err != nil || owner != step[2] {
				t.Fatalf("swap %q gives %q, %v", step, owner, err)
			}
		}
		token, err := w.LeaveProbe(w.ctx)
		testkit.Must(t, err)
		has := func(token string) bool {
			found, err := w.HasProbe(w.ctx, token)
			testkit.Must(t, err)
			return found
		}
		if !has(token) || has("another") {
			t.Error("the probe is not told from another")
		}
		w.wait(1000 * time.Hour)
		if has(token) {
			t.Error("the probe stays")
		}
		if owner, err := w.Owner(w.ctx); err != nil || owner != "b" {
			t.Errorf("the owner is %q, %v", owner, err)
		}
	})
}
