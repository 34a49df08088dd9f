package storage

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"go.etcd.io/bbolt"
)

const (
	// shrinkSuffix marks the copy that Shrink writes.
	shrinkSuffix = ".new"
	// minFreeBytes is the least room that is worth a copy of the file.
	minFreeBytes = 4 << 20
)

func (l *boltLog) Trimmable(upTo uint64, keepBytes int) (last uint64, size int, err error) {
	err = l.view(func(tx *bbolt.Tx) error {
		newer := 0
		cursor := tx.Bucket(entriesBucket).Cursor()
		for key, value := cursor.Last(); key != nil; key, value = cursor.Prev() {
			newer += len(value)
			index := decodeUint64(key)
			if newer > keepBytes && index <= upTo {
				last = max(last, index)
				size += len(value)
			}
		}
		return nil
	})
	return last, size, err
}

// Shrink replaces the file with a copy once most of it is free, since bbolt never makes
// a file smaller. Writes wait meanwhile. The copy is locked before it takes the file's
// name, so the folder is never without a lock. Windows cannot rename an open file: there
// the room is only reused.
func (l *boltLog) Shrink() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if runtime.GOOS == "windows" || !l.mostlyFree() {
		return nil
	}
	copyPath := l.path + shrinkSuffix
	smaller, err := openBolt(copyPath)
	if err != nil {
		return errors.Join(err, os.RemoveAll(copyPath))
	}
	err = bbolt.Compact(smaller, l.db, 0)
	if err == nil {
		err = smaller.Update(putSeal)
	}
	if err == nil {
		err = os.Rename(copyPath, l.path)
	}
	if err != nil {
		return errors.Join(err, smaller.Close(), os.Remove(copyPath))
	}
	l.renamed = true
	l.replacing.Lock()
	larger := l.db
	l.db = smaller
	l.replacing.Unlock()
	return larger.Close()
}

func (l *boltLog) mostlyFree() bool {
	var size int64
	err := l.view(func(tx *bbolt.Tx) error {
		size = tx.Size()
		return nil
	})
	free := int64(l.db.Stats().FreeAlloc)
	return err == nil && free >= minFreeBytes && free > size/2
}

// syncRename comes before a write to the copy. Until then both files hold the same, and
// it does not matter which one a crash leaves.
func (l *boltLog) syncRename() error {
	if !l.renamed {
		return nil
	}
	folder, err := os.Open(filepath.Dir(l.path))
	if err != nil {
		return err
	}
	err = errors.Join(folder.Sync(), folder.Close())
	l.renamed = err != nil
	return err
}
