// Package grpcapi is the gRPC door onto the service, with health and reflection.
package grpcapi

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	streamsPerConnection = 1024
	// A fixed window spares the pings with which gRPC would measure the link.
	windowBytes = 4 << 20
)

// Server is a gRPC server whose health follows [Server.SetServing].
type Server struct {
	*grpc.Server
	health *health.Server
}

// door takes its unary methods from the service as they are.
type door struct {
	*service.Service
	api.UnsafeShardwardenServer
}

// New returns a server that reports itself as not serving.
func New(s *service.Service) *Server {
	server := &Server{health: health.NewServer(), Server: grpc.NewServer(
		grpc.MaxRecvMsgSize(registry.MaxDocumentBytes),
		grpc.MaxConcurrentStreams(streamsPerConnection),
		grpc.StaticStreamWindowSize(windowBytes), grpc.StaticConnWindowSize(windowBytes),
		grpc.ConnectionTimeout(10*time.Second),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 10 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			reply, err := handle(ctx, request)
			if _, ours := info.Server.(door); !ours {
				return reply, err
			}
			if message, ok := reply.(proto.Message); ok {
				s.Count(message, err)
			}
			return reply, asStatus(err)
		}),
	)}
	api.RegisterShardwardenServer(server, door{Service: s})
	grpc_health_v1.RegisterHealthServer(server, server.health)
	reflection.Register(server)
	server.SetServing(false)
	return server
}

// SetServing sets the answer of the health service.
func (s *Server) SetServing(serving bool) {
	status := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if serving {
		status = grpc_health_v1.HealthCheckResponse_SERVING
	}
	s.health.SetServingStatus("", status)
	s.health.SetServingStatus(api.Shardwarden_ServiceDesc.ServiceName, status)
}

func asStatus(err error) error {
	if err == nil {
		return nil
	}
	return api.AsError(err)
}

func (d door) WatchRegistry(request *api.WatchRegistryRequest, stream api.Shardwarden_WatchRegistryServer) error {
	return asStatus(d.Service.WatchRegistry(stream.Context(), request, stream.Send))
}

func (d door) WatchEvents(_ *api.WatchEventsRequest, stream api.Shardwarden_WatchEventsServer) error {
	return asStatus(d.Service.WatchEvents(stream.Context(), func() error { return stream.SendHeader(nil) }, stream.Send))
}
