package storage

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/internal/shared/atomicfile"
)

// The library has a checksum for a snapshot's content, but none for its meta.json, which
// says where in the log the snapshot stands and who votes. Ours is in a file beside it,
// which the released version ignores.
const (
	checksumFile = "meta.sum"
	contentFile  = "state.bin"
)

// metaChecksum leaves out the fields that checkMeta can compare with something else.
func metaChecksum(meta *raft.SnapshotMeta) []byte {
	fields := fmt.Appendf(nil, "%d %d %d %d", meta.Version, meta.Term, meta.Index, meta.ConfigurationIndex)
	for _, server := range meta.Configuration.Servers {
		fields = fmt.Appendf(fields, " %d %s %s", server.Suffrage, server.ID, server.Address)
	}
	return fmt.Appendf(nil, "%08x\n", crc32.ChecksumIEEE(fields))
}

func (s *SnapshotStore) writeChecksum(folder string, meta *raft.SnapshotMeta) error {
	return atomicfile.Write(filepath.Join(s.dir, folder, checksumFile), metaChecksum(meta))
}

// checkMeta also accepts a snapshot of the released version, which has no checksum, if
// meta.json agrees with itself, with the folder's name and with the content's size.
func (s *SnapshotStore) checkMeta(meta *raft.SnapshotMeta) error {
	if !snapshotName.MatchString(meta.ID) || !strings.HasPrefix(meta.ID, fmt.Sprintf("%d-%d-", meta.Term, meta.Index)) {
		return fmt.Errorf("meta.json has term %d and index %d, which is not what its name says", meta.Term, meta.Index)
	}
	content, err := os.Stat(filepath.Join(s.dir, meta.ID, contentFile))
	if err != nil {
		return err
	}
	if content.Size() != meta.Size {
		return fmt.Errorf("meta.json says that %s has %d bytes, and it has %d", contentFile, meta.Size, content.Size())
	}
	if meta.Version != raft.SnapshotVersionMax || meta.ConfigurationIndex > meta.Index || !serversAgree(meta) {
		return errors.New("meta.json contradicts itself")
	}
	stored, err := os.ReadFile(filepath.Join(s.dir, meta.ID, checksumFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && !bytes.Equal(stored, metaChecksum(meta)) {
		return fmt.Errorf("meta.json: %w", errChecksum)
	}
	return err
}

// serversAgree uses what meta.json says twice: a server's address is its id, and Peers
// lists the voters again.
func serversAgree(meta *raft.SnapshotMeta) bool {
	var voters [][]byte
	for _, server := range meta.Configuration.Servers {
		if string(server.ID) != string(server.Address) {
			return false
		}
		if server.Suffrage == raft.Voter {
			voters = append(voters, []byte(server.ID))
		}
	}
	var peers [][]byte
	err := codec.NewDecoderBytes(meta.Peers, msgpack).Decode(&peers)
	return err == nil && slices.EqualFunc(voters, peers, bytes.Equal)
}

// addMissingChecksums is for the snapshots that the released version wrote.
func (s *SnapshotStore) addMissingChecksums() error {
	snapshots, err := s.List()
	for _, meta := range snapshots {
		_, statErr := os.Stat(filepath.Join(s.dir, meta.ID, checksumFile))
		if errors.Is(statErr, fs.ErrNotExist) {
			err = errors.Join(err, s.writeChecksum(meta.ID, meta))
		}
	}
	return err
}
