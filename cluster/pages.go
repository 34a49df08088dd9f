package cluster

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"

	"go.etcd.io/bbolt"
)

// maxKeyBytes is above Raft's longest key.
const maxKeyBytes = 64

// checkPages looks over the structure of a log that has been in use. Bolt would
// meet a fault only in a later write, and would replace a lost bucket with an
// empty one. It may panic.
func checkPages(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	db, err := bbolt.Open(path, 0, &bbolt.Options{Timeout: lockWait, ReadOnly: true, PreLoadFreelist: true})
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // nothing was written
	return db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > info.Size() {
			return errors.New("it is cut short")
		}
		// Check trusts every length, and runs on a goroutine of its own, where a bad
		// pointer is fatal. So all that it reads is read here first.
		if err := checkLengths(tx, int(tx.Size())/db.Info().PageSize); err != nil {
			return err
		}
		first := cmp.Or(checkBucket(tx, "conf"), checkBucket(tx, "logs"))
		if first == nil {
			for fault := range tx.Check(bbolt.WithKVStringer(unquoted{})) {
				first = cmp.Or(first, fault)
			}
		}
		return first
	})
}

func checkLengths(tx *bbolt.Tx, pages int) error {
	for id := 2; id < pages; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type != "free" {
			if id += page.OverflowCount; id >= pages {
				return fmt.Errorf("page %d runs past the end", page.ID)
			}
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

// unquoted keeps a key of impossible length out of Check's messages.
type unquoted struct{}

func (unquoted) KeyToString([]byte) string   { return "?" }
func (unquoted) ValueToString([]byte) string { return "?" }
