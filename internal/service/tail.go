package service

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/internal/shared/tally"
	"github.com/shardwarden/shardwarden/internal/store/history"
)

const (
	maxBacklog = 1000
	// Each tail that waits asks the store this often.
	tailPoll = 250 * time.Millisecond
	maxTails = 64
)

var activityKinds = []string{
	history.KindRefusal, history.KindShadow, tally.PayloadFailure, history.KindConnect, history.KindMissedHandover,
	string(bus.Move), string(bus.Disconnect), string(bus.MissionFinish), string(bus.Clear), string(bus.Abuse),
}

// Tail returns the activity after a cursor, and waits if none passes the filters.
func (s *Service) Tail(ctx context.Context, request *api.TailRequest) (*api.TailResponse, error) {
	filter, cursor, err := s.admitTail(ctx, request)
	if err != nil {
		return nil, err
	}
	defer s.tails.Add(-1)
	if s.tails.Add(1) > maxTails {
		return nil, api.Errorf(api.CodeUnavailable, "this node has %d tails under way, which is the limit", maxTails)
	}
	if request.GetCursor() == "" {
		return s.backlog(ctx, filter)
	}
	waiting, cancel := context.WithTimeout(ctx, time.Duration(request.GetWaitMs())*time.Millisecond)
	defer cancel()
	for {
		feed, err := s.History.Feed(ctx, cursor)
		if err != nil {
			return nil, s.storeError("history", err)
		}
		reply, err := s.sift(ctx, feed, filter)
		if err != nil || len(reply.GetEntries()) > 0 || feed.Missed || waiting.Err() != nil {
			return reply, err
		}
		if cursor = feed.Cursor; feed.More {
			continue
		}
		select {
		case <-time.After(tailPoll):
		case <-waiting.Done():
			return reply, nil
		case <-s.draining:
			return nil, s.Ready() // an empty reply would bring the reader back at once
		}
	}
}

func (s *Service) backlog(ctx context.Context, filter *tailFilter) (*api.TailResponse, error) {
	s.recorder.Settle(ctx)
	feed, err := s.History.Backlog(ctx)
	if err != nil {
		return nil, s.storeError("history", err)
	}
	reply, err := s.sift(ctx, feed, filter)
	if err == nil {
		reply.Entries = reply.Entries[max(len(reply.Entries)-int(filter.GetBacklog()), 0):]
	}
	return reply, err
}

// A tailFilter is a request, and what it takes a lookup to know of it.
type tailFilter struct {
	*api.TailRequest
	kinds []string
	rpcID int32
}

func (s *Service) admitTail(ctx context.Context, request *api.TailRequest) (filter *tailFilter, cursor int64, err error) {
	err = cmp.Or(
		s.admitHistory(optional("kinds", request.GetKinds()), optional("shard", request.GetShard()), optional("player", request.GetPlayer()),
			optional("rpc", request.GetRpc()), optional("reason", request.GetReason())),
		within("backlog", request.GetBacklog(), maxBacklog), within("wait_ms", request.GetWaitMs(), maxWaitMS))
	if err != nil {
		return nil, 0, err
	}
	filter = &tailFilter{TailRequest: request, kinds: strings.FieldsFunc(request.GetKinds(), func(r rune) bool { return r == ',' || r == ' ' })}
	for _, kind := range filter.kinds {
		if !slices.Contains(activityKinds, kind) {
			return nil, 0, api.Errorf(api.CodeInvalidArgument, "%q is not a kind; the kinds are: %s", kind, strings.Join(activityKinds, ", "))
		}
	}
	if reason := request.GetReason(); tally.KnownReason(reason) != reason {
		return nil, 0, api.Errorf(api.CodeInvalidArgument, "%q is not a reason", reason)
	}
	if request.GetCursor() != "" {
		if cursor, err = strconv.ParseInt(request.GetCursor(), 10, 64); err != nil || cursor < 0 {
			return nil, 0, api.Errorf(api.CodeInvalidArgument, "cursor %.64q is not from a reply", request.GetCursor())
		}
	}
	filter.rpcID, err = s.rpcID(ctx, request.GetRpc())
	return filter, cursor, err
}

// sift keeps the entries that pass the filter.
func (s *Service) sift(ctx context.Context, feed history.Feed, filter *tailFilter) (_ *api.TailResponse, err error) {
	var identities []string
	if filter.GetPlayer() != "" && len(feed.Entries) > 0 {
		// Asked each time, since the player may only just have connected.
		if identities, err = s.goingBy(ctx, filter.GetPlayer()); err != nil {
			return nil, s.storeError("history", err)
		}
	}
	reply := &api.TailResponse{Cursor: strconv.FormatInt(feed.Cursor, 10), Missed: feed.Missed}
	for _, entry := range feed.Entries {
		if filter.passes(entry.Activity, identities) {
			reply.Entries = append(reply.Entries, s.activity(entry))
		}
	}
	return reply, nil
}

func (f *tailFilter) passes(activity *api.Activity, identities []string) bool {
	return (len(f.kinds) == 0 || slices.Contains(f.kinds, activity.GetKind())) &&
		(f.GetShard() == "" || f.GetShard() == activity.GetShard() || f.GetShard() == activity.GetFromShard()) &&
		(f.GetPlayer() == "" || slices.Contains(identities, activity.GetIdentity())) &&
		(f.GetRpc() == "" || f.rpcID == activity.GetRpcId()) &&
		(f.GetReason() == "" || f.GetReason() == activity.GetReason())
}
