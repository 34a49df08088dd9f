package players

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/service"
)

// ClearPlayer lifts intervals or marks, and has every node drop its cached refusals of the player.
func (s *Service) ClearPlayer(ctx context.Context, request *api.ClearPlayerRequest) (*api.ClearPlayerResponse, error) {
	lift := connstate.Lift{
		Identity: request.GetIdentity(), Target: request.GetTargetId(), Module: request.GetMark(),
		AllIntervals: request.GetAllIntervals(), AllMarks: request.GetAllMarks(), RequestID: request.GetRequestId(),
	}
	err := cmp.Or(
		service.Required("identity", lift.Identity),
		service.Optional("rpc", request.GetRpc()),
		service.Optional("target_id", lift.Target),
		service.Optional("mark", lift.Module),
		service.Optional("request_id", lift.RequestID),
		validateLift(request),
	)
	if err != nil {
		return nil, err
	}
	lift.RPCID, err = service.ParseRPC(ctx, s.config.Cluster, request.GetRpc())
	if err != nil {
		return nil, err
	}
	lifted, err := s.config.Store.Lift(context.WithoutCancel(ctx), lift)
	if err != nil {
		return nil, s.config.Failures.StoreError("clear", err)
	}
	reply := &api.ClearPlayerResponse{Intervals: service.Int32(lifted.Intervals), Marks: service.Int32(lifted.Marks)}
	what := describeLift(request)
	if lifted.Holder != "" {
		s.config.Events.Wake(noticesOf(lifted.Holder))
		reply.Holder = &lifted.Holder
		what += fmt.Sprintf(", also on shard %q", lifted.Holder)
	}
	if lifted != (connstate.Lifted{}) {
		s.config.Events.Publish(bus.Event{Kind: bus.Clear, Identity: lift.Identity})
		detail := fmt.Sprintf("%q: %s (intervals: %d, marks: %d)", lift.Identity, what, lifted.Intervals, lifted.Marks)
		service.Audit(ctx, s.config.Cluster, s.config.Logger, "player.clear", detail)
	}
	return reply, nil
}

func validateLift(request *api.ClearPlayerRequest) error {
	hasRPC := request.GetRpc() != ""
	hasMark := request.GetMark() != ""
	switch {
	case request.GetTargetId() != "" && !hasRPC:
		return api.Errorf(api.CodeInvalidArgument, "target_id needs rpc")
	case hasRPC && request.GetAllIntervals(), hasMark && request.GetAllMarks():
		return api.Errorf(api.CodeInvalidArgument, "all_intervals cannot come with rpc, nor all_marks with mark")
	case describeLift(request) == "":
		return api.Errorf(api.CodeInvalidArgument, "say what to clear: rpc, all_intervals, mark or all_marks")
	default:
		return nil
	}
}

// describeLift says what a request asks to clear, for the audit trail.
func describeLift(request *api.ClearPlayerRequest) string {
	var parts []string
	add := func(asked bool, part string) {
		if asked {
			parts = append(parts, part)
		}
	}
	add(request.GetRpc() != "", "rpc "+request.GetRpc())
	add(request.GetTargetId() != "", "target "+strconv.Quote(request.GetTargetId()))
	add(request.GetAllIntervals(), "all intervals")
	add(request.GetMark() != "", "mark "+request.GetMark())
	add(request.GetAllMarks(), "all marks")
	return strings.Join(parts, ", ")
}
