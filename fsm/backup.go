package fsm

import (
	"time"

	"github.com/shardwarden/shardwarden/registry"
)

// Backup is a registry with its history, the tokens, and where they came from. It holds
// no members, so it can be restored into any cluster.
type Backup struct {
	ClusterID string
	// Version is that of the node that made it.
	Version string
	Taken   time.Time
	// Format is set by [ReadBackup]. Encode works it out from the content.
	Format    int
	Registry  *registry.Registry
	Tokens    Tokens
	Chronicle Chronicle
}

type storedBackup struct {
	ClusterID string         `json:"cluster_id"`
	Version   string         `json:"version"`
	Taken     time.Time      `json:"taken"`
	Registry  storedRegistry `json:"registry"`
	Tokens    []*Token       `json:"tokens,omitempty"`
	History   []*book        `json:"history,omitempty"`
}

// Encode returns the backup as a file, in the oldest format that can express it.
func (b Backup) Encode() ([]byte, error) {
	stored := storedBackup{b.ClusterID, b.Version, b.Taken.UTC(), store(b.Registry), b.Tokens.All(), b.Chronicle.all()}
	return seal("backup", stored.format(), stored)
}

// ReadBackup checks a backup file, down to every rule of the registry in it.
func ReadBackup(file []byte) (Backup, error) {
	var stored storedBackup
	format, err := unseal("backup", file, &stored)
	if err != nil {
		return Backup{}, err
	}
	loaded, err := stored.Registry.load()
	if err != nil {
		return Backup{}, err
	}
	chronicle, err := loadChronicle(stored.History, loaded)
	if err != nil {
		return Backup{}, err
	}
	tokens, err := loadTokens(stored.Tokens)
	return Backup{stored.ClusterID, stored.Version, stored.Taken, format, loaded, tokens, chronicle}, err
}
