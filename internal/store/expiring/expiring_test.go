package expiring_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/shardwarden/shardwarden/internal/store/expiring"
)

func TestEntriesExpireInOrderOfTime(t *testing.T) {
	var m expiring.Map[string, int]
	m.Purge(0)
	m.Put("late", 1, 100)
	m.Put("early", 2, 10)
	if value, ok := m.Get(9, "early"); !ok || value != 2 {
		t.Errorf("before its expiry, got %d, %t", value, ok)
	}
	if _, ok := m.Get(10, "early"); ok {
		t.Error("an expired entry is returned")
	}
	if got := fmt.Sprint(maps.Collect(m.All(10))); got != "map[late:1]" {
		t.Errorf("All yields %s", got)
	}
	m.Purge(10)
	if m.Len() != 1 {
		t.Errorf("%d entries are left after the purge", m.Len())
	}
}

func TestLimitEvictsWhatExpiresFirst(t *testing.T) {
	var removed []int
	m := expiring.Map[string, int]{Limit: 2, OnRemove: func(_ string, value int) { removed = append(removed, value) }}
	m.Put("a", 1, 10)
	m.Put("b", 2, 20)
	m.Put("a", 3, 30)
	m.Put("c", 4, 40)
	if got := fmt.Sprint(maps.Collect(m.All(0)), removed); got != "map[a:3 c:4] [1 2]" {
		t.Errorf("kept and removed: %s", got)
	}
}
