package history

import (
	"context"
	"strconv"
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func TestAFlushLeavesNoEventWaiting(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, Config{})
	const events = 2*eventsPerWrite + 1
	for i := range events {
		w.n1.Move(&api.Activity{Kind: "disconnect", Identity: strconv.Itoa(i)})
	}
	ctx, stop := context.WithCancel(w.ctx)
	defer stop()
	go w.n1.Run(ctx)
	w.n1.Flush(ctx)
	feed, err := w.Backlog(ctx)
	testkit.Must(t, err)
	w.want("written", len(feed.Entries), strconv.Itoa(events))
}
