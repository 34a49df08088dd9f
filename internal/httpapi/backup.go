package httpapi

import (
	"net/http"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/wirejson"
)

// A backup travels as the file itself, so that curl can save and send it.

func backup(s *service.Service) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var file []byte
		request := &api.BackupRequest{}
		err := decode(w, r, request, readOperation)
		if err == nil {
			file, err = s.BackupFile(r.Context(), request)
		}
		if s.Count(&api.BackupResponse{}, err); err != nil {
			respond(w, r, nil, err)
			return
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(file) // the file's checksum shows if it was cut short
	}
}

func restore(s *service.Service) route {
	return func(w http.ResponseWriter, r *http.Request) (proto.Message, error) {
		var none *api.RestoreResponse
		if r.Method != http.MethodPost {
			return none, wrongVerb(w, r, "POST")
		}
		request := &api.RestoreRequest{}
		query, err := queryOf(r)
		if err == nil {
			err = wirejson.DecodeQuery(query, request)
		}
		if err == nil {
			request.Data, err = readBody(w, r, service.MaxBackupBytes, service.ErrBackupTooLarge)
		}
		if err != nil {
			return none, err
		}
		return s.RestoreFile(r.Context(), request.GetData(), request.GetDryRun())
	}
}
