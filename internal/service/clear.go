package service

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/connstate"
)

// ClearPlayer lifts intervals or marks, and has every node forget its floods.
func (s *Service) ClearPlayer(ctx context.Context, request *api.ClearPlayerRequest) (*api.ClearPlayerResponse, error) {
	lift := connstate.Lift{
		Identity: request.GetIdentity(), Target: request.GetTargetId(), Module: request.GetMark(),
		AllIntervals: request.GetAllIntervals(), AllMarks: request.GetAllMarks(), RequestID: request.GetRequestId(),
	}
	err := s.admit(need("identity", lift.Identity), optional("rpc", request.GetRpc()), optional("target_id", lift.Target),
		optional("mark", lift.Module), optional("request_id", lift.RequestID))
	if err != nil {
		return nil, err
	}
	what, err := whatIsCleared(request)
	if err == nil {
		lift.RPCID, err = s.rpcID(ctx, request.GetRpc())
	}
	if err != nil {
		return nil, err
	}
	lifted, err := s.Store.Lift(detach(ctx), lift)
	if err != nil {
		return nil, s.storeError("clear", err)
	}
	reply := &api.ClearPlayerResponse{Intervals: count32(lifted.Intervals), Marks: count32(lifted.Marks)}
	if lifted.Holder != "" {
		s.wake(noticesOf(lifted.Holder))
		reply.Holder = &lifted.Holder
		what += fmt.Sprintf(", also on shard %q", lifted.Holder)
	}
	if lifted != (connstate.Lifted{}) {
		s.announce(bus.Event{Kind: bus.Clear, Identity: lift.Identity})
		s.note(ctx, "player.clear", fmt.Sprintf("%q: %s (intervals: %d, marks: %d)", lift.Identity, what, lifted.Intervals, lifted.Marks))
	}
	return reply, nil
}

// whatIsCleared puts a request into words, or says why it makes no sense.
func whatIsCleared(request *api.ClearPlayerRequest) (string, error) {
	var parts []string
	add := func(asked bool, part string) {
		if asked {
			parts = append(parts, part)
		}
	}
	rpc, target, mark := request.GetRpc(), request.GetTargetId(), request.GetMark()
	add(rpc != "", "rpc "+rpc)
	add(target != "", "target "+strconv.Quote(target))
	add(request.GetAllIntervals(), "all intervals")
	add(mark != "", "mark "+mark)
	add(request.GetAllMarks(), "all marks")
	switch {
	case target != "" && rpc == "":
		return "", api.Errorf(api.CodeInvalidArgument, "target_id needs rpc")
	case rpc != "" && request.GetAllIntervals(), mark != "" && request.GetAllMarks():
		return "", api.Errorf(api.CodeInvalidArgument, "all_intervals cannot come with rpc, nor all_marks with mark")
	case len(parts) == 0:
		return "", api.Errorf(api.CodeInvalidArgument, "say what to clear: rpc, all_intervals, mark or all_marks")
	default:
		return strings.Join(parts, ", "), nil
	}
}
