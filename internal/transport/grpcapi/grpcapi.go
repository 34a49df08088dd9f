// Package grpcapi is the gRPC endpoint. It builds its service from the table of
// operations in package transport, and adds health checks and reflection.
//
// grpc-go runs calls concurrently. Package grpcmeter bounds what they hold before
// their requests are decoded.
package grpcapi

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/tap"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/transport"
	"github.com/shardwarden/shardwarden/internal/transport/grpcmeter"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	callsPerConnection = 1024
	// callsBesideStreams is added to the limit of streams to get the limit of all calls.
	callsBesideStreams = 8192
	// Workers keep their stacks between calls. When all are busy, a call gets a new goroutine.
	workers = 128
	// A fixed window avoids the pings with which gRPC would measure the link. It is large
	// so that a distant client does not wait for window updates.
	windowBytes = 4 << 20
)

// Server is a gRPC server whose health follows [Server.SetServing].
type Server struct {
	*grpc.Server
	api     *transport.API
	meter   *grpcmeter.Meter
	streams *limits.Quota
	health  *health.Server
}

// New returns a server that reports itself as not serving.
func New(a *transport.API, maxStreams int, timeouts transport.Timeouts) (*Server, error) {
	meter, err := grpcmeter.New(grpcmeter.Config{
		Memory:         a.Memory,
		MaxCalls:       maxStreams + callsBesideStreams,
		MessageTimeout: timeouts.Request,
		ReplyTimeout:   timeouts.Idle,
		CheckToken:     a.Guard.CheckToken,
	})
	if err != nil {
		return nil, err
	}
	s := &Server{api: a, meter: meter, streams: limits.NewQuota("streams", maxStreams), health: health.NewServer()}
	s.Server = grpc.NewServer(append(grpcmeter.ServerOptions(s.onHeaders),
		grpc.ForceServerCodecV2(deferringCodec{encoding.GetCodecV2(proto.Name)}),
		grpc.MaxRecvMsgSize(registry.MaxDocumentBytes),
		grpc.MaxHeaderListSize(transport.MaxHeaderBytes),
		grpc.MaxConcurrentStreams(callsPerConnection),
		grpc.NumStreamWorkers(workers),
		grpc.StaticStreamWindowSize(windowBytes),
		grpc.StaticConnWindowSize(windowBytes),
		grpc.ConnectionTimeout(timeouts.Handshake),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: timeouts.Idle, Time: 30 * time.Second, Timeout: 10 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	)...)
	s.Server.RegisterService(s.describeService(), nil)
	grpc_health_v1.RegisterHealthServer(s, s.health)
	reflection.Register(s)
	s.SetServing(false)
	return s, nil
}

// Serve returns when the server has stopped. The listener must be a gate.
func (s *Server) Serve(listener net.Listener) error { return s.meter.Serve(s.Server, listener) }

// SetServing sets the answer of the health service.
func (s *Server) SetServing(serving bool) {
	status := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if serving {
		status = grpc_health_v1.HealthCheckResponse_SERVING
	}
	s.health.SetServingStatus("", status)
	s.health.SetServingStatus(api.Shardwarden_ServiceDesc.ServiceName, status)
}

// onHeaders decides which limits apply to a call, before any of its data is read. It
// runs on the goroutine that reads the connection, so it must not wait.
func (s *Server) onHeaders(ctx context.Context, info *tap.Info) (context.Context, error) {
	if caller, ok := s.api.RecognizePeer(tokenIn(info.Header[authorizationKey]), peerOf(ctx)); ok {
		return grpcmeter.Open(ctx, grpcmeter.Authenticated, caller)
	}
	// Only methods of other services are in the table under their full name.
	if s.api.Operation(info.FullMethodName).Policy.NeedsToken() {
		return grpcmeter.Open(ctx, grpcmeter.Login, access.Caller{})
	}
	return grpcmeter.Open(ctx, grpcmeter.HealthCheck, access.Caller{})
}
