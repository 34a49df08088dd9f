package transport

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/service/admin"
)

const backupPartBytes = 1 << 20

// backup returns the whole file in one reply.
func (a *API) backup(ctx context.Context, request *api.BackupRequest) (*api.BackupResponse, error) {
	file, err := a.Services.Admin.BackupFile(ctx, request)
	return &api.BackupResponse{Data: file}, err
}

// restore takes the whole file in one request. A backup is compressed, so its size does
// not tell how much memory it needs, and it gets the largest possible share.
func (a *API) restore(ctx context.Context, request *api.RestoreRequest) (*api.RestoreResponse, error) {
	share, err := a.Memory.Decoded.Take(ctx, access.CallerOf(ctx).ID(), math.MaxInt)
	if err != nil {
		return nil, err
	}
	defer share.Return()
	return a.Services.Admin.RestoreFile(ctx, request)
}

func sendBackupInParts(stream *Stream) error {
	request := &api.BackupRequest{}
	if err := stream.Receive(request); err != nil {
		return err
	}
	reply, err := stream.handle(request)
	if err != nil {
		return err
	}
	whole, _ := reply.(*api.BackupResponse)
	for part := range slices.Chunk(whole.GetData(), backupPartBytes) {
		if err := stream.conn.Send(&api.BackupResponse{Data: part}); err != nil {
			return err
		}
	}
	return nil
}

func receiveBackupInParts(stream *Stream) error {
	whole := &api.RestoreRequest{}
	for {
		part := &api.RestoreRequest{}
		err := stream.Receive(part)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		whole.DryRun = whole.GetDryRun() || part.GetDryRun()
		whole.ReviveTokens = whole.GetReviveTokens() || part.GetReviveTokens()
		whole.Data = append(whole.Data, part.GetData()...)
		if len(whole.GetData()) > admin.MaxBackupBytes {
			return admin.ErrBackupTooLarge()
		}
	}
	reply, err := stream.handle(whole)
	if err != nil {
		return err
	}
	return stream.conn.Send(reply)
}
