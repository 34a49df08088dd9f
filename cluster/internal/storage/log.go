package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// Log holds Raft's entries, and its term and vote.
type Log interface {
	raft.LogStore
	raft.StableStore
	io.Closer
}

// A checksumLog stores a checksum with each entry, in the field that Raft leaves to
// its users. bbolt has none, and Raft would trust an altered term or list of voters.
type checksumLog struct {
	*raftboltdb.BoltStore
}

func entryChecksum(entry *raft.Log) []byte {
	header := []byte{byte(entry.Type)}
	header = binary.BigEndian.AppendUint64(header, entry.Index)
	header = binary.BigEndian.AppendUint64(header, entry.Term)
	sum := crc32.Update(crc32.ChecksumIEEE(header), crc32.IEEETable, entry.Data)
	return binary.BigEndian.AppendUint32(nil, sum)
}

func (l checksumLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l checksumLog) StoreLogs(entries []*raft.Log) error {
	copies := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		copies[i] = new(*entry)
		copies[i].Extensions = entryChecksum(entry)
	}
	return l.BoltStore.StoreLogs(copies)
}

func (l checksumLog) GetLog(index uint64, entry *raft.Log) error {
	if err := l.BoltStore.GetLog(index, entry); err != nil {
		return err
	}
	if entry.Index != index || !bytes.Equal(entry.Extensions, entryChecksum(entry)) {
		return errors.New("its checksum is wrong")
	}
	entry.Extensions = nil
	return nil
}
