package grpcapi

import (
	"errors"
	"io"
	"slices"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service"
)

const backupPartBytes = 1 << 20

func (d door) Backup(request *api.BackupRequest, stream api.Shardwarden_BackupServer) error {
	file, err := d.BackupFile(stream.Context(), request)
	d.Count(&api.BackupResponse{}, err)
	for part := range slices.Chunk(file, backupPartBytes) {
		if err := stream.Send(&api.BackupResponse{Data: part}); err != nil {
			return err
		}
	}
	return asStatus(err)
}

func (d door) Restore(stream api.Shardwarden_RestoreServer) error {
	whole := &api.RestoreRequest{}
	for {
		part, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		whole.DryRun, whole.ReviveTokens = whole.GetDryRun() || part.GetDryRun(), whole.GetReviveTokens() || part.GetReviveTokens()
		if whole.Data = append(whole.Data, part.GetData()...); len(whole.GetData()) > service.MaxBackupBytes {
			return service.ErrBackupTooLarge()
		}
	}
	reply, err := d.RestoreFile(stream.Context(), whole)
	if d.Count(reply, err); err != nil {
		return asStatus(err)
	}
	return stream.SendAndClose(reply)
}
