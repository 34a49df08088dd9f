package inbox_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/internal/store/inbox"
	"github.com/shardwarden/shardwarden/internal/store/keyspace"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// grace is how long an expired message is left for its acknowledgement.
const grace = 2 * time.Second

func longLived(messages []inbox.Message) []inbox.Message {
	for i := range messages {
		messages[i].TTL = time.Hour
	}
	return messages
}

func (w *world) tend(expired int, stalled ...string) {
	w.t.Helper()
	found, err := w.Tend(w.t.Context())
	if err != nil || found.Expired != expired || !slices.Equal(found.Stalled, stalled) {
		w.t.Fatalf("tending found %+v (%v), want %d and %q", found, err, expired, stalled)
	}
}

// holds wants a box's bodies, with a dash for a removed one.
func (w *world) holds(box inbox.Box, want string) []inbox.Message {
	w.t.Helper()
	page, err := w.Read(w.t.Context(), box, start, start, 4096)
	var bodies []string
	for _, message := range page.Messages {
		if message.Removed {
			message.Body = []byte("-")
		}
		bodies = append(bodies, string(message.Body))
	}
	if got := strings.Join(bodies, " "); err != nil || got != want {
		w.t.Fatalf("the box holds %q (%v), want %q", got, err, want)
	}
	return page.Messages
}

func tending(w *world) {
	bob := inbox.OfPlayer("bob")
	for i := range 300 { // more than one script frees
		w.post(inbox.Batch{Box: eu, Messages: numbered(i, 1)}, 1)
	}
	w.post(inbox.Batch{Box: bob, Messages: large(40)}, 40)
	w.wait(time.Minute + time.Second)
	w.tend(0, eu.Owner())
	w.wait(grace)
	w.tend(340)
	w.occupied(eu, false)
	w.occupied(bob, false)
	w.tend(0)
}

func behindTheHead(w *world) {
	w.post(inbox.Batch{Box: eu, Messages: longLived(numbered(0, 1))}, 1)
	for range 3 {
		w.post(inbox.Batch{Box: eu, Messages: numbered(0, 1000)}, 999)
		w.wait(time.Minute + grace + time.Second)
		w.tend(999, eu.Owner())
		w.holds(eu, "0")
	}
	// One batch may mix them, and a post frees room by itself.
	mixed := slices.Concat(numbered(0, 500), longLived(numbered(1, 1)), numbered(0, 498))
	w.post(inbox.Batch{Box: eu, Messages: mixed}, 999)
	w.wait(time.Minute + time.Second)
	w.post(inbox.Batch{Box: eu, Messages: numbered(2, 1000)}, 998)
	w.tend(998, eu.Owner())
	// Acknowledging across the gaps frees exactly what was left.
	done := w.read(eu, start, start, 2, 0, 2)
	w.read(eu, done, done, 1, 2, 1)
	w.post(inbox.Batch{Box: eu, Messages: numbered(0, 3)}, 2)
}

func whatExpiryCounts(w *world) {
	w.post(inbox.Batch{Box: eu, Messages: numbered(0, 10)}, 10)
	w.post(inbox.Batch{Box: eu, Kind: inbox.Notices, Messages: numbered(0, 100)}, 100)
	w.post(inbox.Batch{Box: inbox.WaitingFor("eu"), Messages: numbered(0, 100)}, 100)
	done := w.read(eu, start, start, 3, 0, 3)
	w.read(eu, done, done, 0, 0, 0)
	w.wait(2 * time.Minute)
	w.tend(7)
	w.occupied(inbox.WaitingFor("eu"), false)
}

func stalled(w *world) {
	w.post(inbox.Batch{Box: eu, Messages: numbered(0, 1)}, 1)
	w.post(inbox.Batch{Box: inbox.OfPlayer("bob"), Messages: numbered(0, 1)}, 1)
	w.tend(0)
	for range 2 {
		w.wait(2 * time.Second)
		w.tend(0, eu.Owner())
		w.tend(0)
	}
	done := w.read(eu, start, start, 1, 0, 1)
	w.wait(2 * time.Second)
	w.post(inbox.Batch{Box: eu, Messages: numbered(1, 1)}, 1)
	w.read(eu, done, done, 1, 1, 1)
	w.tend(0)
}

func revisions(w *world) {
	revise := func(at inbox.Message, body string) {
		w.t.Helper()
		testkit.Must(w.t, w.Revise(w.t.Context(), eu, []inbox.Message{{Cursor: at.Cursor, Body: []byte(body)}}))
	}
	w.post(inbox.Batch{Box: eu, Messages: numbered(0, 3)}, 3)
	w.post(inbox.Batch{Box: eu, Messages: numbered(3, 2)}, 2)
	w.post(inbox.Batch{Box: eu, Messages: numbered(5, 3)}, 3)
	all := w.holds(eu, "0 1 2 3 4 5 6 7")
	w.wait(time.Second)
	revise(all[1], "one")
	revise(all[2], "")
	revise(all[3], "")
	revise(all[6], "")
	if got := w.holds(eu, "0 one - - 4 5 - 7")[1]; got.TTL != 59*time.Second || got.Cursor != all[1].Cursor {
		w.t.Fatalf("the revised message is %+v", got)
	}
	revise(all[4], "")
	revise(all[4], "gone")
	w.holds(eu, "0 one - 5 - 7")
	w.read(eu, all[0].Cursor, start, 0, 0, 0)
	revise(all[1], "")
	w.holds(eu, "5 - 7")
	w.post(inbox.Batch{Box: eu, Messages: numbered(0, 1000)}, 997)
	w.wait(2 * time.Minute)
	w.tend(999)
}

// boundOfAllHeld fills one bucket's share, which is 8 MiB, and 6 MiB for new messages.
func boundOfAllHeld(w *world) {
	var boxes []inbox.Box
	for i := 0; len(boxes) < 4; i++ {
		if identity := strconv.Itoa(i); keyspace.Bucket(identity) == 0 {
			boxes = append(boxes, inbox.OfPlayer(identity))
		}
	}
	w.post(inbox.Batch{Box: boxes[0], Messages: large(60)}, 60)
	w.post(inbox.Batch{Box: boxes[1], Messages: large(60)}, 35)
	w.post(inbox.Batch{Box: boxes[2], Messages: large(1)}, 0)
	w.post(inbox.Batch{Box: boxes[2], Kind: inbox.Moved, Messages: longLived(large(60))}, 32)

	page, err := w.Read(w.t.Context(), boxes[0], start, start, 10)
	testkit.Must(w.t, err)
	w.read(boxes[0], page.Messages[9].Cursor, start, 0, 0, 0)
	w.post(inbox.Batch{Box: boxes[3], Kind: inbox.Moved, Messages: large(60)}, 10)
	w.wait(2 * time.Minute)
	w.tend(95)
	w.post(inbox.Batch{Box: boxes[0], Messages: large(64)}, 63)
}

func awaited(w *world) {
	for _, want := range []bool{false, true} {
		if page, err := w.Read(w.t.Context(), eu, start, start, 1); err != nil || page.Awaited != want {
			w.t.Fatalf("got %+v (%v)", page, err)
		}
		w.post(inbox.Batch{Box: inbox.WaitingFor(eu.Owner()), Messages: numbered(0, 1)}, 1)
	}
}

func manyBoxes(w *world) {
	var boxes []inbox.Box
	var want []bool
	for i := range 600 {
		boxes = append(boxes, inbox.OfShard(strconv.Itoa(i)))
		want = append(want, i%97 < 2)
		if want[i] {
			w.post(inbox.Batch{Box: boxes[i], Messages: numbered(0, 1)}, 1)
		}
	}
	if got, err := w.Occupied(w.t.Context(), boxes); err != nil || !slices.Equal(got, want) {
		w.t.Fatalf("got %v (%v)", got, err)
	}
}

func (w *world) usedMemory() (bytes int) {
	w.t.Helper()
	_, rest, _ := strings.Cut(w.client.Info(w.t.Context(), "memory").Val(), "used_memory:")
	_, err := fmt.Sscanf(rest, "%d", &bytes)
	testkit.Must(w.t, err)
	return bytes
}

func TestAFullRedisFreesExpiredMessagesWithoutAReader(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testkit.Redis(t).URL(), "full")
	before := w.usedMemory()
	broadcasts := slices.Repeat([]inbox.Message{{Body: make([]byte, 1024), TTL: time.Second}}, 999)
	for shard := range 10 {
		box := inbox.OfShard(strconv.Itoa(shard))
		w.post(inbox.Batch{Box: box, Messages: longLived(numbered(0, 1))}, 1)
		w.post(inbox.Batch{Box: box, Messages: broadcasts}, 999)
	}
	filled := w.usedMemory()
	testkit.Must(t, w.client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	w.wait(2 * grace)
	found, err := w.Tend(t.Context())
	after := w.usedMemory()
	t.Logf("Redis used %d bytes, then %d, then %d", before, filled, after)
	if err != nil || found.Expired != 9990 || after-before > (filled-before)/10 {
		t.Errorf("%d expired (%v)", found.Expired, err)
	}
}

// Nodes of format 1 trim a stream, and tell neither the counters nor the index.
func TestCountersSurviveAnOlderNodesAcknowledgement(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testkit.Redis(t).URL(), "mixed")
	box := inbox.OfShard("eu")
	w.post(inbox.Batch{Box: box, Messages: numbered(0, 200)}, 200)
	w.post(inbox.Batch{Box: box, Messages: numbered(200, 800)}, 800)
	testkit.Must(t, w.client.XTrimMinID(t.Context(), "mixed:1:{46}:mail:i:eu", strconv.Itoa(epoch+1)).Err())
	w.post(inbox.Batch{Box: box, Messages: numbered(1000, 300)}, 200)
	w.wait(2 * time.Minute)
	w.tend(1000)
	w.occupied(box, false)
}

// The first release's ACL lacks XDEL.
func TestWithoutXDELAnEntryStaysUntilItIsTheOldest(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testkit.Redis(t).URL(), "acl")
	testkit.Must(t, w.client.Do(t.Context(), "ACL", "SETUSER", "default", "-xdel").Err())
	w.post(inbox.Batch{Box: eu, Messages: longLived(numbered(0, 1))}, 1)
	w.post(inbox.Batch{Box: eu, Messages: longLived(numbered(1, 1))}, 1)
	second := w.holds(eu, "0 1")[1]
	testkit.Must(t, w.Revise(t.Context(), eu, []inbox.Message{{Cursor: second.Cursor}}))
	w.holds(eu, "0 -")

	w.post(inbox.Batch{Box: eu, Messages: numbered(0, 998)}, 998)
	w.wait(2 * time.Minute)
	w.post(inbox.Batch{Box: eu, Messages: numbered(0, 1)}, 0)
	w.tend(0, eu.Owner())
	w.wait(time.Hour)
	w.tend(999)
	w.occupied(eu, false)
}

func TestADamagedBoxDoesNotKeepItsBucketFromBeingTended(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testkit.Redis(t).URL(), "damaged")
	w.post(inbox.Batch{Box: inbox.OfShard("eu"), Messages: numbered(0, 1)}, 1)
	w.post(inbox.Batch{Box: inbox.OfPlayer("eu"), Messages: numbered(0, 5)}, 5)
	testkit.Must(t, w.client.Set(t.Context(), "damaged:1:{46}:mail:ni:eu", "damaged", 0).Err())
	w.wait(2 * time.Minute)
	if _, err := w.Tend(t.Context()); err == nil {
		t.Error("the damage was not reported")
	}
	w.tend(5)
}
