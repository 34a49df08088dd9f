package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"sync"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

// Log holds Raft's entries, and its term and vote.
type Log interface {
	raft.LogStore
	raft.StableStore
	io.Closer

	// Trimmable finds the entries up to the index upTo that are older than the newest
	// keepBytes of the log. It returns the index of the last one, and the bytes of all.
	Trimmable(upTo uint64, keepBytes int) (last uint64, size int, err error)
	// Shrink gives the room of deleted entries back to the file system, if there is much.
	Shrink() error
}

var (
	entriesBucket = []byte("logs")
	stableBucket  = []byte("conf")

	// Raft recognises this error by its text.
	errKeyNotFound = errors.New("not found")

	msgpack = newMsgpack()
)

func newMsgpack() *codec.MsgpackHandle {
	handle := &codec.MsgpackHandle{}
	handle.TimeNotBuiltin = true // as raft-boltdb writes times
	return handle
}

// A boltLog has the layout of hashicorp/raft-boltdb, with which the released version reads
// and writes the same file. That library cannot store a checksum in the transaction that
// it covers, or replace its file.
type boltLog struct {
	path string

	// writing is held for each write, and for the whole of Shrink.
	writing sync.Mutex
	// renamed means that Shrink has replaced the file, and the folder is not synced yet.
	renamed bool
	// replacing keeps readers out while Shrink changes db.
	replacing sync.RWMutex
	db        *bbolt.DB
}

func openBolt(path string) (*bbolt.DB, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockTimeout})
	if err != nil {
		return nil, err
	}
	db.AllocSize = 1 << 20 // by default the file grows by 16 MiB at a time
	return db, nil
}

// openBoltLog creates the file if need be, and verifies its seal.
func openBoltLog(path string) (*boltLog, error) {
	db, err := openBolt(path)
	if err != nil {
		return nil, err
	}
	l := &boltLog{path: path, db: db}
	err = l.view(verifySeal)
	if err == nil {
		err = l.update(createBuckets)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return l, nil
}

func createBuckets(tx *bbolt.Tx) error {
	_, entriesErr := tx.CreateBucketIfNotExists(entriesBucket)
	_, stableErr := tx.CreateBucketIfNotExists(stableBucket)
	return errors.Join(entriesErr, stableErr)
}

func (l *boltLog) Close() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.db.Close()
}

func (l *boltLog) view(read func(*bbolt.Tx) error) error {
	l.replacing.RLock()
	defer l.replacing.RUnlock()
	return l.db.View(read)
}

// update runs write and seals the result, in one transaction.
func (l *boltLog) update(write func(*bbolt.Tx) error) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if err := l.syncRename(); err != nil {
		return err
	}
	return l.db.Update(func(tx *bbolt.Tx) error {
		if err := write(tx); err != nil {
			return err
		}
		return putSeal(tx)
	})
}

func encodeUint64(number uint64) []byte { return binary.BigEndian.AppendUint64(nil, number) }

// decodeUint64 returns 0 for nil, which is how bbolt says that there is no such key or value.
func decodeUint64(encoded []byte) uint64 {
	if encoded == nil {
		return 0
	}
	return binary.BigEndian.Uint64(encoded)
}

func (l *boltLog) FirstIndex() (uint64, error) { return l.indexAt((*bbolt.Cursor).First) }

func (l *boltLog) LastIndex() (uint64, error) { return l.indexAt((*bbolt.Cursor).Last) }

func (l *boltLog) indexAt(move func(*bbolt.Cursor) (key, value []byte)) (index uint64, err error) {
	err = l.view(func(tx *bbolt.Tx) error {
		key, _ := move(tx.Bucket(entriesBucket).Cursor())
		index = decodeUint64(key)
		return nil
	})
	return index, err
}

// entryChecksum goes into the field that Raft leaves to its users. bbolt has no checksum
// for its data, and Raft would trust an altered term or list of voters.
func entryChecksum(entry *raft.Log) []byte {
	header := []byte{byte(entry.Type)}
	header = binary.BigEndian.AppendUint64(header, entry.Index)
	header = binary.BigEndian.AppendUint64(header, entry.Term)
	sum := crc32.Update(crc32.ChecksumIEEE(header), crc32.IEEETable, entry.Data)
	return binary.BigEndian.AppendUint32(nil, sum)
}

func (l *boltLog) GetLog(index uint64, entry *raft.Log) error {
	return l.view(func(tx *bbolt.Tx) error {
		encoded := tx.Bucket(entriesBucket).Get(encodeUint64(index))
		if encoded == nil {
			return raft.ErrLogNotFound
		}
		// A decoder of bytes could return slices of the file's mapping, which ends with tx.
		if err := codec.NewDecoder(bytes.NewReader(encoded), msgpack).Decode(entry); err != nil {
			return err
		}
		if entry.Index != index || !bytes.Equal(entry.Extensions, entryChecksum(entry)) {
			return errChecksum
		}
		entry.Extensions = nil
		return nil
	})
}

func (l *boltLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *boltLog) StoreLogs(entries []*raft.Log) error {
	return l.update(func(tx *bbolt.Tx) error {
		for _, entry := range entries {
			stored := *entry
			stored.Extensions = entryChecksum(entry)
			var encoded []byte
			if err := codec.NewEncoderBytes(&encoded, msgpack).Encode(&stored); err != nil {
				return err
			}
			if err := tx.Bucket(entriesBucket).Put(encodeUint64(entry.Index), encoded); err != nil {
				return err
			}
		}
		return nil
	})
}

func (l *boltLog) DeleteRange(first, last uint64) error {
	return l.update(func(tx *bbolt.Tx) error {
		// A cursor may skip keys if its bucket changes, so it only collects them.
		bucket := tx.Bucket(entriesBucket)
		cursor := bucket.Cursor()
		var keys [][]byte
		for key, _ := cursor.Seek(encodeUint64(first)); key != nil && decodeUint64(key) <= last; key, _ = cursor.Next() {
			keys = append(keys, key)
		}
		for _, key := range keys {
			if err := bucket.Delete(key); err != nil {
				return err
			}
		}
		return nil
	})
}

func (l *boltLog) Get(key []byte) (value []byte, err error) {
	err = l.view(func(tx *bbolt.Tx) error {
		value = bytes.Clone(tx.Bucket(stableBucket).Get(key))
		if value == nil {
			return errKeyNotFound
		}
		return nil
	})
	return value, err
}

func (l *boltLog) GetUint64(key []byte) (uint64, error) {
	value, err := l.Get(key)
	if errors.Is(err, errKeyNotFound) {
		return 0, nil
	}
	return decodeUint64(value), err
}

func (l *boltLog) Set(key, value []byte) error {
	return l.update(func(tx *bbolt.Tx) error { return tx.Bucket(stableBucket).Put(key, value) })
}

func (l *boltLog) SetUint64(key []byte, value uint64) error { return l.Set(key, encodeUint64(value)) }
