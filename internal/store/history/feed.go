package history

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
)

const (
	maxPages       = 512 // mirrored in lua/feed.lua
	entriesPerPage = 128
	pagesPerRead   = 32
	// backlogDepth is how many entries are searched for a backlog, give or take a read.
	backlogDepth = pagesPerRead * entriesPerPage
	// latest asks a backend for the last pages, and not for those after a number.
	latest = -1

	// Refusals push a page out of the feed within minutes, so its events are also kept apart.
	maxEventPages = 256 // mirrored in lua/feed.lua
	maxEventBytes = 256 << 10
)

// A page is entries that were written together, as a serialized [api.TailResponse].
// Pages are numbered in a row, and a cursor is the number of the last one read.
type page struct {
	number  int64
	at      time.Duration
	entries []byte
}

// A newPage is a page to be written, and the same with only its events, which may be empty.
type newPage struct{ entries, events []byte }

// A feedSlice is consecutive pages, with the length and the last number of the whole feed.
type feedSlice struct {
	pages  []page
	now    time.Duration
	last   int64
	length int
}

// Feed is a stretch of the cluster's activity, oldest first.
type Feed struct {
	Entries []Entry
	Cursor  int64
	// More says that there are entries after Cursor already.
	More bool
	// Missed says that some before Entries were pushed out unread.
	Missed bool

	// firstPage is where a backlog begins.
	firstPage int64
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
	feed.Missed = found.length == maxPages && found.pages[0].number > cursor+1
	feed.Entries, err = s.entriesOf(found)
	return feed, err
}

// Backlog returns the last few thousand entries, for a reader who has no cursor yet.
func (s *Store) Backlog(ctx context.Context) (Feed, error) {
	found, err := s.backend.pages(ctx, latest)
	feed := Feed{Cursor: found.last}
	for err == nil && len(found.pages) > 0 {
		var earlier []Entry
		earlier, err = s.entriesOf(found)
		feed.Entries = append(earlier, feed.Entries...)
		first := found.pages[0].number
		feed.firstPage = first
		if err != nil || len(feed.Entries) >= backlogDepth || found.last-first+1 == int64(found.length) {
			break
		}
		found, err = s.backend.pages(ctx, first-1-pagesPerRead)
		// Near the start of the feed, a read also returns pages that were read already.
		found.pages = slices.DeleteFunc(found.pages, func(p page) bool { return p.number >= first })
	}
	return feed, err
}

// EventsBefore returns the events that came before a backlog, without the verdicts between them.
func (s *Store) EventsBefore(ctx context.Context, backlog Feed) (Feed, error) {
	found, err := s.backend.eventPages(ctx, backlog.firstPage)
	if err != nil {
		return Feed{}, err
	}
	entries, err := s.entriesOf(found)
	return Feed{Entries: entries}, err
}

func (s *Store) entriesOf(found feedSlice) (entries []Entry, _ error) {
	for _, page := range found.pages {
		if page.at <= found.now-s.config.Retention {
			continue
		}
		var stored api.TailResponse
		if proto.Unmarshal(page.entries, &stored) != nil {
			return nil, errDamaged
		}
		for _, activity := range stored.GetEntries() {
			entries = append(entries, Entry{toTime(page.at), activity})
		}
	}
	return entries, nil
}
