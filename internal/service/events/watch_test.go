package events

import (
	"testing"

	"github.com/shardwarden/shardwarden/api"
)

func TestWatcherThatFallsBehindIsCutOffAlone(t *testing.T) {
	var all watchers
	slow, quick := all.add(), all.add()
	for i := range int32(watcherBacklog + 2) {
		all.send(&api.WatchEventsResponse{Cleared: i})
		if event := <-quick; event == nil || event.GetCleared() != i {
			t.Fatalf("event %d is %v", i, event)
		}
	}
	kept := 0
	for range slow {
		kept++
	}
	if kept != watcherBacklog {
		t.Errorf("the slow watcher got %d events before the cut, want %d", kept, watcherBacklog)
	}
}

func TestWatchersAreBounded(t *testing.T) {
	var all watchers
	var last eventQueue
	for range maxWatchers {
		last = all.add()
	}
	if last == nil || all.add() != nil {
		t.Fatalf("the limit is not %d", maxWatchers)
	}
	all.remove(last)
	if all.add() == nil {
		t.Error("a watcher that left kept its place")
	}
}
