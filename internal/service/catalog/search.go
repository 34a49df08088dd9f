package catalog

import (
	"bytes"
	"cmp"
	"context"
	"strconv"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	defaultSearchPage = 100
	maxSearchPage     = 1000
	maxSearchWords    = 8
	maxSearchWait     = 5 * time.Second
)

// SearchRPCs reads every definition. At the registry's limit that takes some
// milliseconds, which is not worth an index on every node.
func (s *Service) SearchRPCs(ctx context.Context, request *api.SearchRPCsRequest) (*api.SearchRPCsResponse, error) {
	if err := cmp.Or(service.Optional("query", request.GetQuery()), service.Optional("module", request.GetModule())); err != nil {
		return nil, err
	}
	query := searchQuery{module: request.GetModule(), words: bytes.Fields(appendLower(nil, request.GetQuery()))}
	offset := request.GetOffset()
	limit := cmp.Or(request.GetLimit(), defaultSearchPage)
	switch {
	case offset < 0:
		return nil, api.Errorf(api.CodeInvalidArgument, "offset must not be negative, and is %d", offset)
	case limit < 0 || limit > maxSearchPage:
		return nil, api.Errorf(api.CodeInvalidArgument, "limit must be from 1 to %d, not %d", maxSearchPage, limit)
	case len(query.words) > maxSearchWords:
		return nil, api.Errorf(api.CodeLimitExceeded, "query has %d words; the limit is %d", len(query.words), maxSearchWords)
	}
	view, stale := service.CurrentRegistry(ctx, s.config.Cluster)
	waiting, cancel := context.WithTimeout(ctx, maxSearchWait)
	defer cancel()
	if err := s.searches.Acquire(waiting, 1); err != nil {
		return nil, api.Errorf(api.CodeUnavailable, "this node is busy with other searches")
	}
	defer s.searches.Release(1)

	reply := &api.SearchRPCsResponse{Revision: view.Revision(), Stale: stale}
	for def := range view.Definitions(0) {
		if !query.matches(def) {
			continue
		}
		if position := reply.GetTotal() - offset; position >= 0 && position < limit {
			reply.Rpcs = append(reply.Rpcs, withModuleName(def))
		}
		reply.Total++
	}
	return reply, nil
}

type searchQuery struct {
	module string
	// words are in lower case.
	words [][]byte
	// name and id are buffers, reused for each definition.
	name, id []byte
}

func (q *searchQuery) matches(def *registry.Definition) bool {
	if q.module != "" && q.module != def.Module {
		return false
	}
	if len(q.words) > 0 {
		q.name = appendLower(q.name[:0], def.Module)
		q.name = append(q.name, '.')
		q.name = appendLower(q.name, def.Name)
		q.id = strconv.AppendInt(q.id[:0], int64(def.ID), 10)
	}
	for _, word := range q.words {
		if !bytes.Contains(q.name, word) && !bytes.HasPrefix(q.id, word) {
			return false
		}
	}
	return true
}

func appendLower(out []byte, text string) []byte {
	for _, letter := range text {
		out = utf8.AppendRune(out, unicode.ToLower(letter))
	}
	return out
}
