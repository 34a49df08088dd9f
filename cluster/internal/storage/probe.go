package storage

import (
	"cmp"
	"os"
	"path/filepath"
)

const (
	probeFile  = "probe"
	probeBytes = 64 << 10
)

// Probe writes a small file and removes it again. The log may go unwritten for days, and
// so would not show that the disk is full. Calls must not overlap.
func (f *Folder) Probe() error {
	path := filepath.Join(f.Dir, probeFile)
	writeErr := os.WriteFile(path, make([]byte, probeBytes), 0o600)
	removeErr := os.RemoveAll(path)
	return cmp.Or(writeErr, removeErr)
}
