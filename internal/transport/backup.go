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
	"github.com/shardwarden/shardwarden/internal/transport/limits"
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
	share, err := stream.api.reserveReply(stream.ctx, stream.op, request)
	if err != nil {
		return err
	}
	defer share.Return()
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
	share := stream.api.Memory.Bodies.Share(access.CallerOf(stream.ctx).ID())
	defer share.Return()
	var parts [][]byte
	size := 0
	for {
		part := &api.RestoreRequest{}
		decoded, err := stream.receiveLarge(part)
		decoded.Return() // share takes over
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		whole.DryRun = whole.GetDryRun() || part.GetDryRun()
		whole.ReviveTokens = whole.GetReviveTokens() || part.GetReviveTokens()
		size += len(part.GetData())
		if size > admin.MaxBackupBytes {
			return admin.ErrBackupTooLarge()
		}
		// The parts are joined at the end, so each is in memory twice.
		if err := share.Grow(stream.ctx, 2*size); err != nil {
			return err
		}
		parts = appendPart(parts, part.GetData())
	}
	whole.Data = slices.Concat(parts...)
	reply, err := stream.handle(whole)
	if err != nil {
		return err
	}
	return stream.conn.Send(reply)
}

// appendPart joins small parts, whose list would take more memory than their bytes.
func appendPart(parts [][]byte, part []byte) [][]byte {
	last := len(parts) - 1
	if last < 0 || len(parts[last]) >= limits.SmallBytes {
		return append(parts, part)
	}
	parts[last] = append(parts[last], part...)
	return parts
}
