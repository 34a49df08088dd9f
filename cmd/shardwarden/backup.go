package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
)

// maxBackupBytes is more than a node restores, so that the node says so.
const maxBackupBytes = 256 << 20

type backupCommand struct {
	Save    saveCommand    `cmd:"" default:"withargs" help:"Save the registry and the tokens while the cluster runs. The word save may be left out."`
	Inspect inspectCommand `cmd:"" help:"Check a backup and say what it holds. Needs no node."`
}

type saveCommand struct {
	File       string `arg:"" help:"Where to save it."`
	AllowStale bool   `help:"Take the node's own copy if it cannot reach the leader."`
	remote
}

func (c *saveCommand) Run(ctx context.Context) error {
	file, err := c.fetch(ctx, http.MethodGet, "/v1/backup?allow_stale="+strconv.FormatBool(c.AllowStale), nil)
	if err != nil {
		return err
	}
	backup, err := fsm.ReadBackup(file)
	if err != nil {
		return fmt.Errorf("what %s sent: %w", c.Server, err)
	}
	if err := writeWhole(c.File, file); err != nil {
		return err
	}
	return c.describe(c.File, backup)
}

// writeWhole never leaves half a file in place of an older backup.
func writeWhole(path string, content []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return nil
}

type inspectCommand struct {
	File string `arg:"" help:"A backup."`
	output
}

func (c *inspectCommand) Run() error {
	_, backup, err := readBackup(c.File)
	if err != nil {
		return err
	}
	return c.describe(c.File, backup)
}

func readBackup(path string) ([]byte, fsm.Backup, error) {
	file, err := readInput(path, maxBackupBytes)
	if err != nil {
		return nil, fsm.Backup{}, err
	}
	backup, err := fsm.ReadBackup(file)
	if err != nil {
		return nil, backup, api.Errorf(api.CodeInvalidArgument, "%s: %v", path, err)
	}
	return file, backup, nil
}

func (o output) describe(path string, backup fsm.Backup) error {
	view := backup.Registry
	modules := len(view.Manifest().Modules)
	o.table([][]string{
		{"File", fmt.Sprintf("%s (format %d, checksum correct)", path, backup.Format)},
		{"Taken", fmt.Sprintf("%s, from cluster %s, by version %s", backup.Taken.Format(time.RFC3339), backup.ClusterID, backup.Version)},
		{"Holds", count(modules, "module", "modules") + " and " + count(view.Len(), "definition", "definitions")},
		{"Tokens", fmt.Sprintf("%d, as hashes", len(backup.Tokens.All()))},
		{"Revision", fmt.Sprintf("%d, fingerprint %s", view.Revision(), view.Fingerprint())},
		{"Leaves out", "the members, the audit trail, and all that is in Redis: player state, messages, histories"},
	})
	return o.emit(map[string]any{
		"file": path, "format": backup.Format, "taken": backup.Taken, "cluster_id": backup.ClusterID, "version": backup.Version,
		"tokens": len(backup.Tokens.All()), "modules": modules, "definitions": view.Len(), "revision": view.Revision(), "fingerprint": view.Fingerprint(),
	})
}

type restoreCommand struct {
	File         string `arg:"" help:"A backup."`
	DryRun       bool   `help:"Say what would happen, and change nothing."`
	ReviveTokens bool   `help:"Also bring back tokens that were revoked since the backup."`
	remote
}

func (c *restoreCommand) Run(ctx context.Context) error {
	file, _, err := readBackup(c.File)
	if err != nil {
		return err
	}
	reply := &api.RestoreResponse{}
	if err := c.post(ctx, fmt.Sprintf("/v1/restore?dry_run=%t&revive_tokens=%t", c.DryRun, c.ReviveTokens), file, reply); err != nil {
		return err
	}
	for _, difference := range reply.GetDifferences() {
		c.say("%s", difference)
	}
	for _, name := range reply.GetAddedTokens() {
		c.say("added token %s", name)
	}
	for _, name := range reply.GetRevokedTokens() {
		c.say("revoked token %s, as it is in the backup", name)
	}
	for _, name := range reply.GetRevivableTokens() {
		if c.ReviveTokens {
			c.say("revived token %s, which was revoked since the backup", name)
		} else {
			c.say("token %s was revoked since the backup, and stays so; --revive-tokens would revive it", name)
		}
	}
	totals := fmt.Sprintf("%d added, %d removed, %d changed", reply.GetAdded(), reply.GetRemoved(), reply.GetChanged())
	if c.DryRun {
		c.say("Dry run: there would be %s.", totals)
	} else {
		c.say("Restored: %s; the registry is at revision %d.", totals, reply.GetRevision())
	}
	return nil
}
