package storage

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"

	"go.etcd.io/bbolt"
)

const (
	// maxKeyBytes is more than Raft's longest key.
	maxKeyBytes = 64
	// metaPages are at the start of the file. After its header, each has the root of one of
	// the last two transactions, and the FNV-1a hash of that.
	metaPages     = 2
	metaBytes     = 56
	metaHashBytes = 8
)

// checkPages checks the structure of a log file that has been in use. bbolt would
// notice damage only in a later write, and would replace a lost bucket with an
// empty one. checkPages may panic.
func checkPages(path string) error {
	file, err := os.Open(path) //nolint:gosec // the operator's own folder
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // nothing was written
	db, err := bbolt.Open(path, 0, &bbolt.Options{Timeout: lockTimeout, ReadOnly: true, PreLoadFreelist: true})
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // nothing was written
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := checkMetaPages(file, db.Info().PageSize); err != nil {
		return err
	}
	return db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > info.Size() {
			return errors.New("it is cut short")
		}
		// tx.Check trusts every length, and runs on a goroutine of its own, where a
		// memory fault ends the process. So everything that it reads is read here first.
		if err := checkLengths(tx, int(tx.Size())/db.Info().PageSize); err != nil {
			return err
		}
		tree := treeCheck{file: file, pageSize: uint64(db.Info().PageSize), seen: map[uint64]bool{}} //nolint:gosec // not negative
		if err := tree.page(uint64(tx.Cursor().Bucket().Root()), true); err != nil {
			return err
		}
		if err := cmp.Or(checkBucket(tx, "conf"), checkBucket(tx, "logs")); err != nil {
			return err
		}
		var first error
		for fault := range tx.Check(bbolt.WithKVStringer(hideKeys{})) {
			first = cmp.Or(first, fault) // Check ends only when all have been received
		}
		return first
	})
}

// checkMetaPages fails if either is damaged. bbolt would silently use the other, and so
// may lose a vote or an entry that the node has acknowledged. A crash cannot tear one,
// since it is written within one sector.
func checkMetaPages(file *os.File, pageSize int) error {
	for page := range metaPages {
		var meta [metaBytes + metaHashBytes]byte
		if _, err := file.ReadAt(meta[:], int64(page*pageSize+pageHeaderBytes)); err != nil {
			return err
		}
		hash := fnv.New64a()
		_, _ = hash.Write(meta[:metaBytes]) // cannot fail
		if hash.Sum64() != binary.NativeEndian.Uint64(meta[metaBytes:]) {
			return fmt.Errorf("page %d: %w", page, errChecksum)
		}
	}
	return nil
}

func checkLengths(tx *bbolt.Tx, pages int) error {
	for id := metaPages; id < pages; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type == "free" {
			continue
		}
		id += page.OverflowCount
		if id >= pages {
			return fmt.Errorf("page %d runs past the end", page.ID)
		}
	}
	return nil
}

func checkBucket(tx *bbolt.Tx, name string) error {
	bucket := tx.Bucket([]byte(name))
	if bucket == nil {
		return fmt.Errorf("it has no bucket %q", name)
	}
	var previous []byte
	return bucket.ForEach(func(key, value []byte) error {
		if len(key) > maxKeyBytes || int64(len(value)) > tx.Size() || bytes.Compare(previous, key) >= 0 || bucket.Get(key) == nil {
			return fmt.Errorf("bucket %q has a bad key", name)
		}
		previous = key
		return nil
	})
}

// hideKeys keeps keys out of tx.Check's messages: a damaged one may have any length.
type hideKeys struct{}

func (hideKeys) KeyToString([]byte) string   { return "?" }
func (hideKeys) ValueToString([]byte) string { return "?" }
