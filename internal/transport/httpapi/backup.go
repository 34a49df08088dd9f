package httpapi

import (
	"net/http"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
)

// A backup travels as the file itself, so that curl can save and send it.

func backup(e *exchange) error {
	request := &api.BackupRequest{}
	ctx, err := e.receive(request, readOperation)
	if err != nil {
		return err
	}
	file, err := e.BackupFile(ctx, request)
	if err == nil {
		e.w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = e.w.Write(file) // the file's checksum shows if it was cut short
	}
	return err
}

func restore(e *exchange) error {
	if e.r.Method != http.MethodPost {
		return e.wrongVerb("POST")
	}
	request := &api.RestoreRequest{}
	query, err := e.query()
	if err == nil {
		err = e.admit(e.headerToken())
	}
	if err == nil {
		err = wirejson.DecodeQuery(query, request)
	}
	if err == nil {
		request.Data, err = e.readRest(nil, e.Memory.Bodies.Share(e.caller.ID()), service.MaxBackupBytes, service.ErrBackupTooLarge)
	}
	if err == nil {
		err = e.Guard.Permit(e.caller, e.operation, request)
	}
	if err != nil {
		return err
	}
	reply, err := e.RestoreFile(access.With(e.r.Context(), e.caller), request)
	if err == nil {
		e.reply = wirejson.Reply(reply, nil)
	}
	return err
}
