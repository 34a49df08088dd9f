package fsm

import (
	"errors"
	"runtime"
	"strings"
	"testing"
)

// It is not parallel, since it counts the allocations of the whole process.
func TestACraftedBackupIsRefusedBeforeItIsUnpacked(t *testing.T) {
	const start = `{"registry": {"modules": [`
	for name, body := range map[string]string{
		"space":       start + strings.Repeat(" ", 4<<20),
		"a long name": start + `{"name": "` + strings.Repeat("x", 4<<20),
		"objects":     start + strings.Repeat("{},", maxStoredObjects),
		"nulls":       start + strings.Repeat("null,", maxStoredObjects),
		"ids":         start + `{"reserved_ids": [` + strings.Repeat("1,", maxStoredListEntries+1),
		"nesting":     strings.Repeat("[", 5000),
	} {
		file := rawFile(t, "backup", firstFormat, body)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := ReadBackup(file)
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, errTooLarge) || spent > 2<<20 {
			t.Errorf("%s: got %v, after %d bytes", name, err, spent)
		}
	}
}
