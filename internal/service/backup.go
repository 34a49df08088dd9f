package service

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/version"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	// MaxBackupBytes bounds a file to restore, which becomes one log entry.
	MaxBackupBytes    = 64 << 20
	differencesListed = 100
)

// ErrBackupTooLarge returns the error for a file past [MaxBackupBytes].
func ErrBackupTooLarge() error {
	return api.Errorf(api.CodeLimitExceeded, "the backup is over the limit of 64 MiB")
}

// BackupFile returns a backup that holds every acknowledged registration.
func (s *Service) BackupFile(ctx context.Context, request *api.BackupRequest) ([]byte, error) {
	if err := s.admit(); err != nil {
		return nil, err
	}
	if !s.Cluster.CatchUp(ctx) && !request.GetAllowStale() {
		return nil, api.Errorf(api.CodeUnavailable,
			"node %s cannot reach the leader, so its copy may lack the latest changes; allow a stale backup to take it anyway", s.Cluster.ID())
	}
	state := s.Cluster.State()
	return fsm.Backup{
		ClusterID: s.Cluster.ClusterID(), Version: version.String(), Taken: time.Now(), Format: state.Format, Registry: state.Registry,
	}.Encode()
}

// RestoreFile replaces the registry with that of a backup.
func (s *Service) RestoreFile(ctx context.Context, file []byte, dryRun bool) (*api.RestoreResponse, error) {
	if err := s.admit(); err != nil {
		return nil, err
	}
	backup, err := fsm.ReadBackup(file)
	if err != nil {
		return nil, api.Errorf(api.CodeInvalidArgument, "%v", err)
	}
	view, _ := s.currentRegistry(ctx)
	reply := compare(view, backup.Registry)
	if dryRun {
		return reply, nil
	}
	if reply.Revision, _, err = s.commit(ctx, fsm.Command{Restore: file}); err != nil {
		return nil, err
	}
	s.Logger.Warn("restored a backup", "taken", backup.Taken, "revision", reply.GetRevision(),
		"added", reply.GetAdded(), "removed", reply.GetRemoved(), "changed", reply.GetChanged())
	return reply, nil
}

func compare(current, restored *registry.Registry) *api.RestoreResponse {
	reply := &api.RestoreResponse{Revision: current.Revision(), Fingerprint: restored.Fingerprint()}
	before, after := itemsOf(current), itemsOf(restored)
	differences := map[string]string{}
	for name, item := range before {
		if other, kept := after[name]; !kept {
			differences[name] = "removed"
			reply.Removed++
		} else if other != item {
			differences[name] = "changed"
			reply.Changed++
		}
	}
	for name := range after {
		if _, known := before[name]; !known {
			differences[name] = "added"
			reply.Added++
		}
	}
	names := slices.Sorted(maps.Keys(differences))
	for _, name := range names[:min(len(names), differencesListed)] {
		reply.Differences = append(reply.Differences, differences[name]+" "+name)
	}
	return reply
}

// itemsOf returns every item by its description, with its rules if it has any.
func itemsOf(view *registry.Registry) map[string]registry.Definition {
	items := map[string]registry.Definition{}
	for _, module := range view.Manifest().Modules {
		if module.Range != nil {
			items[fmt.Sprintf("%s: range %s", module.Name, module.Range)] = registry.Definition{}
		}
		for _, id := range module.ReservedIDs {
			items[fmt.Sprintf("%s: reserved id %d", module.Name, id)] = registry.Definition{}
		}
		for _, def := range module.RPCs {
			items[fmt.Sprintf("%s: rpc %s, id %d", module.Name, def.Name, def.ID)] = def
		}
	}
	return items
}
