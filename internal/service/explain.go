package service

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/store/history"
)

// GetPlayer tells all that is known of the players that go by a name.
func (s *Service) GetPlayer(ctx context.Context, request *api.GetPlayerRequest) (*api.GetPlayerResponse, error) {
	if err := s.admit(need("player", request.GetPlayer())); err != nil {
		return nil, err
	}
	identities, pasts, now, err := []string{request.GetPlayer()}, []history.Player{{}}, time.Now(), error(nil)
	if s.History.Retention() > 0 {
		s.recorder.Settle(ctx)
		if identities, err = s.goingBy(ctx, request.GetPlayer()); err == nil {
			pasts, now, err = s.History.Players(ctx, identities...)
		}
		if err != nil {
			return nil, s.storeError("history", err)
		}
	}
	reply := &api.GetPlayerResponse{Now: timeText(now), RetentionSeconds: count32(int(s.History.Retention().Seconds()))}
	for i, identity := range identities {
		present, err := s.Store.Inspect(ctx, identity)
		if err != nil {
			return nil, s.storeError("inspect", err)
		}
		past := &pasts[i]
		if i > 0 || present.Presence != connstate.Offline || len(present.Intervals)+len(past.Aliases)+len(past.Moves)+len(past.Refusals) > 0 {
			reply.Players = append(reply.Players, s.playerInfo(identity, &present, past, now))
		}
	}
	return reply, nil
}

// goingBy returns name itself, and then the identities that have it as an alias.
func (s *Service) goingBy(ctx context.Context, name string) ([]string, error) {
	bearers, err := s.History.Bearers(ctx, name)
	return append([]string{name}, slices.DeleteFunc(bearers, func(identity string) bool { return identity == name })...), err
}

func (s *Service) playerInfo(identity string, present *connstate.Player, past *history.Player, now time.Time) *api.PlayerInfo {
	info := &api.PlayerInfo{
		Identity: identity, Aliases: past.Aliases, AbuseAt: timeText(past.AbuseAt), State: string(present.Presence),
		Holder: present.Holder, Connection: present.Connection, Mission: present.Mission, Marks: present.Marks, Local: present.Local,
	}
	if present.Presence != connstate.Offline {
		info.Since = timeText(now.Add(-present.HeldFor))
	}
	for _, open := range present.Intervals {
		info.Intervals = append(info.Intervals, s.wireInterval(open))
	}
	for _, move := range past.Moves {
		info.Moves = append(info.Moves, s.activity(move))
	}
	for i := range past.Refusals {
		info.Refusals = append(info.Refusals, s.refusalCount(&past.Refusals[i]))
	}
	return info
}

func (s *Service) activity(entry history.Entry) *api.Activity {
	entry.Activity.At, entry.Activity.Rpc = timeText(entry.At), s.rpcName(entry.Activity.GetRpcId())
	return entry.Activity
}

func (s *Service) refusalCount(alike *history.Refusals) *api.RefusalCount {
	return &api.RefusalCount{
		Shard: alike.Shard, RpcId: alike.RPCID, Rpc: s.rpcName(alike.RPCID), Reason: alike.Reason, Shadow: alike.Shadow,
		Message: alike.Message, Count: alike.Count, FirstAt: timeText(alike.First), LastAt: timeText(alike.Last),
	}
}

func (s *Service) rpcName(id int32) string {
	if def := s.Cluster.State().Registry.Definition(id); def != nil {
		return def.FullName()
	}
	return ""
}

// rpcID reads Module.Name, or an id, which needs no definition. It is 0 for "".
func (s *Service) rpcID(ctx context.Context, rpc string) (int32, error) {
	if id, err := strconv.ParseInt(rpc, 10, 32); err == nil || rpc == "" {
		return int32(id), nil
	}
	def := s.Cluster.State().Registry.Named(rpc)
	if def == nil {
		view, _ := s.currentRegistry(ctx)
		def = view.Named(rpc)
	}
	if def == nil {
		return 0, api.Errorf(api.CodeNotFound, "rpc %q is neither an id nor the Module.Name of a definition", rpc)
	}
	return def.ID, nil
}
