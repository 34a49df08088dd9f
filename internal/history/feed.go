package history

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
)

const (
	maxPages       = 512 // mirrored in lua/feed.lua
	entriesPerPage = 128
	pagesPerRead   = 32
)

// A page is entries that were written together, as a serialized [api.TailResponse].
// Pages are numbered in a row, and a cursor is the number of the last one read.
type page struct {
	number  int64
	at      time.Duration
	entries []byte
}

// An excerpt is some pages of a feed of that length.
type excerpt struct {
	pages  []page
	now    time.Duration
	last   int64
	length int
}

// Latest is the cursor of a reader who has none yet.
const Latest = -1

// Feed is a stretch of the cluster's activity, oldest first.
type Feed struct {
	Entries []Entry
	Cursor  int64
	// More says that there are entries after Cursor already.
	More bool
	// Missed says that some before Entries were pushed out unread.
	Missed bool
}

// Feed returns what follows a cursor, a few thousand entries at most.
func (s *Store) Feed(ctx context.Context, cursor int64) (Feed, error) {
	found, err := s.backend.pages(ctx, cursor)
	feed := Feed{Cursor: found.last}
	if err != nil || len(found.pages) == 0 {
		return feed, err
	}
	feed.Cursor = found.pages[len(found.pages)-1].number
	feed.More = feed.Cursor < found.last
	feed.Missed = cursor != Latest && found.length == maxPages && found.pages[0].number > cursor+1
	for _, page := range found.pages {
		if page.at <= found.now-s.config.Retention {
			continue
		}
		var stored api.TailResponse
		if proto.Unmarshal(page.entries, &stored) != nil {
			return Feed{}, errDamaged
		}
		for _, activity := range stored.GetEntries() {
			feed.Entries = append(feed.Entries, Entry{toTime(page.at), activity})
		}
	}
	return feed, nil
}
