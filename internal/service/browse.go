package service

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	defaultSearchPage = 100
	maxSearchPage     = 1000
	maxSearchWords    = 8
	maxSearchWait     = 5 * time.Second
)

// searching has room for one search in the process. However many are asked for,
// they take one core, and leave the others to checks.
var searching = make(searchTurn, 1)

type searchTurn chan struct{}

func (t searchTurn) take(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, maxSearchWait)
	defer cancel()
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return api.Errorf(api.CodeUnavailable, "this node is busy with other searches")
	}
}

func (t searchTurn) release() { <-t }

// ListModules describes every module, at a cost that does not grow with their
// definitions.
func (s *Service) ListModules(ctx context.Context, request *api.ListModulesRequest) (*api.ListModulesResponse, error) {
	if err := s.admit(optional("fingerprint", request.GetFingerprint())); err != nil {
		return nil, err
	}
	view, stale := s.currentRegistry(ctx)
	reply := &api.ListModulesResponse{Revision: view.Revision(), Fingerprint: view.Fingerprint(), Stale: stale}
	if reply.Unchanged = request.GetFingerprint() == reply.GetFingerprint(); reply.GetUnchanged() {
		return reply, nil
	}
	for module := range view.Summaries("") {
		summary := &api.ModuleSummary{
			Name: module.Name, Version: module.Version, RpcCount: count32(module.RPCs), RetiredCount: count32(module.Retired),
		}
		if module.Range != nil {
			summary.Range = &api.Range{Min: module.Range.Min, Max: module.Range.Max}
		}
		if module.ReservedIDs > 0 {
			summary.ReservedIds = slices.Collect(view.ReservedIDs(module.Name))
		}
		reply.Modules = append(reply.Modules, summary)
	}
	return reply, nil
}

// SearchRPCs reads every definition. At the registry's limit that takes some
// milliseconds, which is not worth an index on every node.
func (s *Service) SearchRPCs(ctx context.Context, request *api.SearchRPCsRequest) (*api.SearchRPCsResponse, error) {
	if err := s.admit(optional("query", request.GetQuery()), optional("module", request.GetModule())); err != nil {
		return nil, err
	}
	query := searchQuery{module: request.GetModule(), words: bytes.Fields(appendLower(nil, request.GetQuery()))}
	offset, limit := request.GetOffset(), cmp.Or(request.GetLimit(), defaultSearchPage)
	switch {
	case offset < 0:
		return nil, api.Errorf(api.CodeInvalidArgument, "offset must not be negative, and is %d", offset)
	case limit < 0 || limit > maxSearchPage:
		return nil, api.Errorf(api.CodeInvalidArgument, "limit must be from 1 to %d, not %d", maxSearchPage, limit)
	case len(query.words) > maxSearchWords:
		return nil, api.Errorf(api.CodeLimitExceeded, "query has %d words; the limit is %d", len(query.words), maxSearchWords)
	}
	view, stale := s.currentRegistry(ctx)
	if err := searching.take(ctx); err != nil {
		return nil, err
	}
	defer searching.release()
	reply := &api.SearchRPCsResponse{Revision: view.Revision(), Stale: stale}
	for def := range view.Definitions(0) {
		if !query.matches(def) {
			continue
		}
		if position := reply.GetTotal() - offset; position >= 0 && position < limit {
			found := api.FromDefinition(def)
			found.Module = new(def.Module)
			reply.Rpcs = append(reply.Rpcs, found)
		}
		reply.Total++
	}
	return reply, nil
}

type searchQuery struct {
	module string
	// words are in lower case.
	words [][]byte
	// name and id are reused for each definition.
	name, id []byte
}

func (q *searchQuery) matches(def *registry.Definition) bool {
	if q.module != "" && q.module != def.Module {
		return false
	}
	if len(q.words) > 0 {
		q.name = appendLower(append(appendLower(q.name[:0], def.Module), '.'), def.Name)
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
