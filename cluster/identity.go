package cluster

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/shardwarden/shardwarden/fsm"
)

const (
	identityFile = "node.json"
	folderFormat = 1
)

// An id appears in addresses, logs and tables, so it is kept plain.
var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// identity says whose data a folder holds. It is first written when the node
// has a cluster, so a node that was refused leaves nothing to clean up.
type identity struct {
	Format    int    `json:"format"`
	NodeID    string `json:"node_id"`
	Instance  string `json:"instance"`
	ClusterID string `json:"cluster_id"`
	// Founding is set until the first configuration is in the log.
	Founding bool `json:"founding,omitempty"`
	// Formerly lists the ids that the cluster had before it was recovered.
	Formerly []string `json:"formerly,omitempty"`
}

func randomID() string {
	return strings.ToLower(rand.Text()[:16])
}

// readIdentity returns the zero identity for a folder that has none.
func readIdentity(dir string) (identity, error) {
	var found identity
	text, err := os.ReadFile(filepath.Join(dir, identityFile)) //nolint:gosec // the operator's own folder
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	}
	if err != nil {
		return found, err
	}
	err = json.Unmarshal(text, &found)
	switch {
	case found.Format > folderFormat:
		return found, fmt.Errorf("format %d is above %d: %w", found.Format, folderFormat, fsm.ErrNewerFormat)
	case err != nil:
		return found, fmt.Errorf("%s: %w", identityFile, err)
	case found.Format < 1 || found.NodeID == "" || found.Instance == "" || found.ClusterID == "":
		return found, fmt.Errorf("%s is incomplete", identityFile)
	}
	return found, nil
}

// write replaces the file in one step, and waits for the disk.
func (i identity) write(dir string) error {
	i.Format = folderFormat
	text, err := json.MarshalIndent(i, "", "  ")
	if err != nil {
		return err
	}
	draft := filepath.Join(dir, identityFile+".new")
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600) //nolint:gosec // as above
	if err != nil {
		return err
	}
	_, err = file.Write(append(text, '\n'))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, filepath.Join(dir, identityFile)); err != nil {
		return err
	}
	if folder, err := os.Open(dir); err == nil { //nolint:gosec // as above
		_ = folder.Sync() // Windows cannot sync a folder, and need not
		return folder.Close()
	}
	return nil
}
