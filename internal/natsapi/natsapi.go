// Package natsapi is the NATS door onto the service: a disconnect or a mission
// finish, with the body and the reply of its HTTP route.
package natsapi

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/wirejson"
)

// Serve takes this node's share of the requests, until stop is called.
func Serve(ctx context.Context, s *service.Service) (stop func(), err error) {
	stopDisconnects, err := s.Bus.Serve(bus.Disconnect, answer(ctx, s, s.Disconnect))
	if err != nil {
		return nil, err
	}
	stopFinishes, err := s.Bus.Serve(bus.MissionFinish, answer(ctx, s, s.FinishMission))
	if err != nil {
		stopDisconnects()
		return nil, err
	}
	return func() {
		stopDisconnects()
		stopFinishes()
	}, nil
}

func answer[Request any, In interface {
	*Request
	proto.Message
}, Out proto.Message](ctx context.Context, s *service.Service, method func(context.Context, In) (Out, error)) func([]byte) []byte {
	return func(body []byte) []byte {
		var reply Out
		request := In(new(Request))
		err := wirejson.Decode(body, request)
		if err == nil {
			reply, err = method(ctx, request)
		}
		s.Count(reply, err)
		if err != nil {
			// Whoever publishes without waiting for a reply learns of it only here.
			s.Warn("a request on NATS failed", err)
		}
		return wirejson.Reply(reply, err)
	}
}
