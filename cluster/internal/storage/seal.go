package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"go.etcd.io/bbolt"
)

// The seal is the checksum of what the entries' own checksums leave out: the term, the
// vote, where the log begins and ends, and the newest snapshot's index. It is the id of
// the transaction that wrote it, the CRC-32 of those values, and the CRC-32 of both.
//
// The released version writes to the file without renewing the seal. The file's latest
// transaction is then a later one, and the seal says nothing about its values.

// The keys of the stable bucket. The first three are Raft's.
const (
	termKey          = "CurrentTerm"
	voteTermKey      = "LastVoteTerm"
	voteKey          = "LastVoteCand"
	snapshotIndexKey = "SnapshotIndex"
	sealKey          = "Seal"
)

const (
	transactionIDSize = 8
	sealSize          = transactionIDSize + 2*crc32.Size
)

var (
	sealedKeys  = []string{termKey, voteTermKey, voteKey, snapshotIndexKey}
	errChecksum = errors.New("its checksum is wrong")
)

func sealOf(tx *bbolt.Tx) []byte {
	first, _ := tx.Bucket(entriesBucket).Cursor().First()
	var last []byte
	if first != nil { // bbolt's Last never returns in a transaction that has emptied several pages
		last, _ = tx.Bucket(entriesBucket).Cursor().Last()
	}
	values := fmt.Appendf(nil, "%x %x", first, last)
	for _, key := range sealedKeys {
		values = fmt.Appendf(values, " %x", tx.Bucket(stableBucket).Get([]byte(key)))
	}
	seal := encodeUint64(uint64(tx.ID())) //nolint:gosec // not negative
	seal = binary.BigEndian.AppendUint32(seal, crc32.ChecksumIEEE(values))
	return withChecksum(seal)
}

// withChecksum returns a copy of data, followed by its CRC-32.
func withChecksum(data []byte) []byte {
	return binary.BigEndian.AppendUint32(slices.Clone(data), crc32.ChecksumIEEE(data))
}

func putSeal(tx *bbolt.Tx) error {
	return tx.Bucket(stableBucket).Put([]byte(sealKey), sealOf(tx))
}

func verifySeal(tx *bbolt.Tx) error {
	stable := tx.Bucket(stableBucket)
	if stable == nil {
		return nil // the file is new
	}
	// A seal whose key is damaged must not pass for a missing one.
	err := stable.ForEach(func(key, _ []byte) error {
		if string(key) != sealKey && !slices.Contains(sealedKeys, string(key)) {
			return fmt.Errorf("it has an unknown key %.64q", key)
		}
		return nil
	})
	stored := stable.Get([]byte(sealKey))
	if err != nil || stored == nil {
		return err
	}
	if len(stored) != sealSize || !bytes.Equal(stored, withChecksum(stored[:sealSize-crc32.Size])) {
		return errors.New("its checksum is itself altered")
	}
	current := sealOf(tx)
	writtenSince := decodeUint64(stored) < decodeUint64(current)
	if !writtenSince && !bytes.Equal(stored, current) {
		return errors.New("the checksum of its term, vote and range of entries is wrong")
	}
	return nil
}

// checkTerm finds some damage to a term that has no seal. Raft stores a term before it
// votes in it or takes an entry of it.
func (f *Folder) checkTerm(lastEntryTerm uint64) error {
	term, termErr := f.Log.GetUint64([]byte(termKey))
	voteTerm, voteErr := f.Log.GetUint64([]byte(voteTermKey))
	if err := errors.Join(termErr, voteErr); err != nil {
		return err
	}
	if seen := max(voteTerm, lastEntryTerm); term < seen {
		return fmt.Errorf("%s is at term %d, but has a vote or an entry of term %d", logFile, term, seen)
	}
	return nil
}
