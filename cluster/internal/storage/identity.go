package storage

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/shared/atomicfile"
)

const (
	identityFile = "node.json"
	folderFormat = 1
)

// Identity says whose data a folder holds. It is first written when the node has
// a cluster, so a node that was refused leaves nothing to clean up.
type Identity struct {
	Format int    `json:"format"`
	NodeID string `json:"node_id"`
	// Instance is a random id of the folder. It tells a wiped node from its former self.
	Instance  string `json:"instance"`
	ClusterID string `json:"cluster_id"`
	// Founding is set in a new cluster until Raft's first configuration is in the log.
	Founding bool `json:"founding,omitempty"`
	// FormerClusterIDs has the id that the cluster had before each recovery.
	FormerClusterIDs []string `json:"formerly,omitempty"`
	// Checksum covers the other fields. The released version ignores it, and writes none.
	Checksum string `json:"checksum,omitempty"`
}

func (i *Identity) checksum() string {
	fields := fmt.Appendf(nil, "%d %q %q %q %t %q", i.Format, i.NodeID, i.Instance, i.ClusterID, i.Founding, i.FormerClusterIDs)
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(fields))
}

// ReadIdentity returns the zero Identity for a folder that has none. It takes no lock.
func ReadIdentity(dir string) (Identity, error) {
	var identity Identity
	text, err := os.ReadFile(filepath.Join(dir, identityFile)) //nolint:gosec // the operator's own folder
	if errors.Is(err, fs.ErrNotExist) {
		return identity, nil
	}
	if err != nil {
		return identity, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields() // a checksum whose name is damaged must not pass for a missing one
	err = decoder.Decode(&identity)
	if identity.Format > folderFormat { // which may be why it did not parse
		return identity, fmt.Errorf("format %d is above %d: %w", identity.Format, folderFormat, fsm.ErrNewerFormat)
	}
	if err != nil {
		return identity, fmt.Errorf("%s: %w", identityFile, err)
	}
	if identity.Format < 1 || identity.NodeID == "" || identity.Instance == "" || identity.ClusterID == "" {
		return identity, fmt.Errorf("%s is incomplete", identityFile)
	}
	if identity.Checksum != "" && identity.Checksum != identity.checksum() {
		return identity, fmt.Errorf("%s: %w", identityFile, errChecksum)
	}
	return identity, nil
}

// SetIdentity replaces the identity in one step, and waits until it is on disk.
func (f *Folder) SetIdentity(identity Identity) error {
	identity.Format = folderFormat
	identity.Checksum = identity.checksum()
	text, err := json.MarshalIndent(identity, "", "  ")
	if err != nil {
		return err
	}
	f.Identity = identity
	return atomicfile.Write(filepath.Join(f.Dir, identityFile), append(text, '\n'))
}
