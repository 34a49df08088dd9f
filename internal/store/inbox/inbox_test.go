package inbox_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/internal/store/inbox"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

const epoch = 1_800_000_000_123_456

var (
	eu    = inbox.OfShard("eu {odd} \x00name")
	start inbox.Cursor
)

// A world is an empty store whose clock stands still until a test moves it.
type world struct {
	*inbox.Store
	t      *testing.T
	micros atomic.Int64
	names  int
	client redis.UniversalClient // nil in memory
	prefix string
}

func (w *world) wait(d time.Duration) { w.micros.Add(d.Microseconds()) }

// TestConformance holds all backends to the same answers.
func TestConformance(t *testing.T) {
	cases := map[string]func(*world){
		"cursors": cursors, "messages": boundOfMessages, "bytes": boundOfBytes, "reserve": reserve, "repeats": repeats,
		"expiry": expiry, "pages": pages, "foreign cursor": foreignCursor, "presence": presence, "keys": keys,
		"tending": tending, "behind the head": behindTheHead, "what expiry counts": whatExpiryCounts, "stalled": stalled,
		"revisions": revisions, "all held": boundOfAllHeld, "awaited": awaited, "many boxes": manyBoxes,
	}
	for backend, url := range map[string]func(*testing.T) string{
		"memory":  func(*testing.T) string { return "" },
		"redis":   func(t *testing.T) string { return testkit.Redis(t).URL() },
		"cluster": func(t *testing.T) string { return testkit.RedisCluster(t).URL() },
	} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			url := url(t)
			for name, test := range cases {
				t.Run(name, func(t *testing.T) { test(newWorld(t, url, name)) })
			}
		})
	}
}

func newWorld(t *testing.T, url, prefix string) *world {
	w := &world{t: t, prefix: prefix}
	w.micros.Store(epoch)
	config := inbox.Config{
		Prefix: prefix, Timeout: time.Minute, MaxMessages: 1000, MaxBytes: 3 << 20, Clock: func() time.Time { return time.UnixMicro(w.micros.Load()) },
	}
	w.Store = inbox.NewMemory(config)
	if url != "" {
		client, err := redisconn.Open(t.Context(), redisconn.Config{URL: url, Timeout: time.Minute})
		testkit.Must(t, err)
		t.Cleanup(func() { _ = client.Close() })
		w.client, w.Store = client, inbox.NewRedis(client, config)
	}
	return w
}

// numbered returns messages that live a minute, whose bodies count from first.
func numbered(first, count int) (messages []inbox.Message) {
	for i := range count {
		messages = append(messages, inbox.Message{Body: []byte(strconv.Itoa(first + i)), TTL: time.Minute})
	}
	return messages
}

func (w *world) post(batch inbox.Batch, want int) {
	w.t.Helper()
	w.names++
	if batch.Name == "" {
		batch.Name = strconv.Itoa(w.names)
	}
	if taken, err := w.Post(w.t.Context(), batch); err != nil || taken[0] != want {
		w.t.Fatalf("%v were taken (%v), want %d", taken, err, want)
	}
}

// read wants the bodies from first on, and returns the last cursor.
func (w *world) read(box inbox.Box, done, after inbox.Cursor, limit, first, count int) inbox.Cursor {
	w.t.Helper()
	page, err := w.Read(w.t.Context(), box, done, after, limit)
	messages := page.Messages
	if err != nil || len(messages) != count {
		w.t.Fatalf("read %d messages (%v), want %d", len(messages), err, count)
	}
	for i, message := range messages {
		parsed, err := inbox.ParseCursor(message.Cursor.String())
		if string(message.Body) != strconv.Itoa(first+i) || err != nil || parsed != message.Cursor || (i > 0 && parsed.Compare(after) <= 0) {
			w.t.Fatalf("message %d is %q at %v (%v)", first+i, message.Body, message.Cursor, err)
		}
		after = parsed
	}
	return after
}

func (w *world) occupied(box inbox.Box, want bool) {
	w.t.Helper()
	if got, err := w.Occupied(w.t.Context(), []inbox.Box{inbox.OfPlayer("other"), box}); err != nil || got[0] || got[1] != want {
		w.t.Fatalf("occupied: %v (%v), want %v", got, err, want)
	}
}

func cursors(w *world) {
	w.read(eu, start, start, 10, 0, 0)
	w.post(inbox.Batch{Box: eu, Messages: numbered(0, 600)}, 600)
	for i := range 20 {
		w.post(inbox.Batch{Box: eu, Messages: numbered(600+i, 1)}, 1)
	}
	at := start
	for first := 0; first < 620; first += 31 {
		w.occupied(eu, true)
		last := w.read(eu, at, at, 31, first, 31)
		w.read(eu, at, last.Before(), 1, first+30, 1)
		w.read(eu, start, start, 31, first, 31) // as after a restart
		at = last
	}
	w.read(eu, at, at, 31, 0, 0)
	w.occupied(eu, false)
	w.post(inbox.Batch{Box: eu, Messages: numbered(620, 1)}, 1)
	w.read(eu, at, at, 31, 620, 1)
}

func boundOfMessages(w *world) {
	w.post(inbox.Batch{Box: eu, Messages: numbered(0, 256)}, 256)
	w.post(inbox.Batch{Box: eu, Messages: numbered(256, 900)}, 744)
	w.post(inbox.Batch{Box: eu, Messages: numbered(0, 1)}, 0)
	w.post(inbox.Batch{Box: inbox.OfShard("us"), Messages: numbered(0, 1)}, 1)
	done := w.read(eu, start, start, 256, 0, 256)
	w.post(inbox.Batch{Box: eu, Messages: numbered(0, 1)}, 0)
	w.read(eu, done, done, 0, 0, 0)
	w.post(inbox.Batch{Box: eu, Messages: numbered(1000, 300)}, 256)
	w.read(eu, start, start, 4096, 256, 1000)
	w.post(inbox.Batch{Box: inbox.OfPlayer("p"), Messages: numbered(0, 5000)}, 4096)
}

func large(count int) []inbox.Message {
	return slices.Repeat([]inbox.Message{{Body: make([]byte, 64<<10-8), TTL: time.Minute}}, count)
}

func boundOfBytes(w *world) {
	w.post(inbox.Batch{Box: eu, Messages: numbered(0, 1)}, 1)
	// The last would fit, but must not overtake the one before.
	w.post(inbox.Batch{Box: eu, Messages: append(large(48), numbered(0, 1)...)}, 47)
}

func reserve(w *world) {
	w.post(inbox.Batch{Box: eu, Messages: numbered(0, 1000)}, 1000)
	w.post(inbox.Batch{Box: eu, Messages: numbered(1000, 4000), UseReserve: true}, 4000)
	more := inbox.Batch{Box: eu, Name: "more", Messages: numbered(5000, 97), UseReserve: true}
	w.post(more, inbox.NoRoom)
	w.post(inbox.Batch{Box: eu, Messages: numbered(0, 1)}, 0)
	done := w.read(eu, start, start, 1000, 0, 1000)
	w.read(eu, done, done, 0, 0, 0)
	w.post(more, 97)
	w.post(inbox.Batch{Box: eu, Name: "more"}, 97)
	w.post(inbox.Batch{Box: eu, Name: "ruled out"}, 0)
	w.post(inbox.Batch{Box: eu, Name: "ruled out", Messages: numbered(0, 1), UseReserve: true}, 0)
	w.read(eu, start, start, 8192, 1000, 4097)
}

func repeats(w *world) {
	batch := inbox.Batch{Box: eu, Name: "once", Messages: numbered(0, 1200)}
	w.post(batch, 1000)
	done := w.read(eu, start, start, 4096, 0, 1000)
	w.read(eu, done, done, 1, 0, 0)
	w.post(batch, 1000)
	w.read(eu, start, start, 1, 0, 0)
	for _, step := range [][2]string{{"", ""}, {"first", "first"}, {"second", "first"}, {"", "first"}} {
		if got, err := w.Pin(w.t.Context(), inbox.New, "once", step[0]); got != step[1] || err != nil {
			w.t.Errorf("pinning %q gave %q (%v)", step[0], got, err)
		}
	}
}

func expiry(w *world) {
	messages := numbered(0, 1000)
	messages[0].TTL = time.Second
	w.post(inbox.Batch{Box: eu, Messages: messages}, 1000)
	w.wait(time.Second)
	if got, err := w.Read(w.t.Context(), eu, start, start, 2); err != nil || got.Messages[0].TTL != 0 || got.Messages[1].TTL.Truncate(time.Second) != 59*time.Second {
		w.t.Fatalf("got %v (%v)", got, err)
	}
	w.post(inbox.Batch{Box: eu, Messages: numbered(0, 2)}, 1)
	w.wait(time.Minute)
	w.post(inbox.Batch{Box: eu, Messages: numbered(7, 1000)}, 1000)
	w.read(eu, start, start, 4096, 7, 1000)
}

func pages(w *world) {
	w.post(inbox.Batch{Box: eu, Messages: large(20)}, 20)
	first, err := w.Read(w.t.Context(), eu, start, start, 4096)
	if err != nil || len(first.Messages) != 16 || !first.More {
		w.t.Fatalf("the first page has %d, more is %v (%v)", len(first.Messages), first.More, err)
	}
	rest, err := w.Read(w.t.Context(), eu, start, first.Messages[15].Cursor, 4096)
	if err != nil || len(rest.Messages) != 4 || rest.More {
		w.t.Fatalf("the second page has %d, more is %v (%v)", len(rest.Messages), rest.More, err)
	}
}

func foreignCursor(w *world) {
	w.post(inbox.Batch{Box: eu, Messages: numbered(0, 3)}, 3)
	future, err := inbox.ParseCursor(fmt.Sprint(epoch+1_000_000, "-0"))
	testkit.Must(w.t, err)
	w.read(eu, future, future, 10, 0, 3)
	w.read(eu, start, start, 10, 0, 3)
}

func presence(w *world) {
	want := func(want string, shards ...string) {
		w.t.Helper()
		got, err := w.Present(w.t.Context(), shards...)
		slices.Sort(got)
		if err != nil || strings.Join(got, " ") != want {
			w.t.Errorf("present: %q (%v), want %q", got, err, want)
		}
	}
	testkit.Must(w.t, w.MarkPresent(w.t.Context(), "eu"))
	w.wait(time.Minute)
	testkit.Must(w.t, w.MarkPresent(w.t.Context(), "us"))
	want("eu us")
	want("eu", "eu", "mars")
	w.wait(30 * time.Second)
	want("us")
	want("", "eu")
}

// keys checks the layout that the docs give, and that every key expires.
func keys(w *world) {
	single, ok := w.client.(*redis.Client)
	if !ok {
		return
	}
	w.post(inbox.Batch{Box: inbox.OfShard("eu"), Name: "n", Messages: numbered(0, 1)}, 1)
	w.post(inbox.Batch{Box: inbox.OfPlayer("p1"), Name: "n", Messages: numbered(0, 1)}, 1)
	_, err := w.Pin(w.t.Context(), inbox.New, "n", "plan")
	testkit.Must(w.t, err)
	testkit.Must(w.t, w.MarkPresent(w.t.Context(), "eu"))
	found := single.Keys(w.t.Context(), "keys:*").Val()
	for i, key := range found {
		found[i] = strings.TrimPrefix(key, "keys:1:")
		if single.PTTL(w.t.Context(), key).Val() <= 0 {
			w.t.Errorf("%s never expires", key)
		}
	}
	slices.Sort(found)
	const want = "{18}:mail:o:n {46}:mail:due {46}:mail:i:eu {46}:mail:ni:eu {46}:mail:o:n:i:eu {46}:mail:xi:eu " +
		"{51}:mail:due {51}:mail:h:p1 {51}:mail:nh:p1 {51}:mail:o:n:h:p1 {51}:mail:totals {51}:mail:xh:p1 {shards}:present"
	if got := strings.Join(found, " "); got != want {
		w.t.Errorf("the keys are %s", got)
	}
}
