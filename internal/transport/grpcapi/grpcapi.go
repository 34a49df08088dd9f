// Package grpcapi is the gRPC door onto the service, with health and reflection.
package grpcapi

import (
	"net"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	streamsPerConnection = 1024
	// These keep their stacks between calls. Past them, a call gets a new goroutine.
	workers        = 128
	maxHeaderBytes = 16 << 10
	idlePatiences  = 12
	// A fixed window spares the pings with which gRPC would measure the link.
	windowBytes = 4 << 20
)

// Server is a gRPC server whose health follows [Server.SetServing].
type Server struct {
	*grpc.Server
	health *health.Server
	guard  *guard
}

// door takes its unary methods from the service as they are.
type door struct {
	*service.Service
	api.UnsafeShardwardenServer
}

// New returns a server that reports itself as not serving. It must listen through
// a gate. patience is how long a new connection may take to say anything.
func New(s *service.Service, maxStreams int, patience time.Duration) *Server {
	guard := newGuard(s, maxStreams, patience)
	server := &Server{guard: guard, health: health.NewServer(), Server: grpc.NewServer(
		grpc.MaxRecvMsgSize(registry.MaxDocumentBytes),
		grpc.MaxConcurrentStreams(streamsPerConnection), grpc.NumStreamWorkers(workers),
		grpc.StaticStreamWindowSize(windowBytes), grpc.StaticConnWindowSize(windowBytes),
		grpc.ConnectionTimeout(patience), grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idlePatiences * patience, Time: 30 * time.Second, Timeout: 10 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.ReadBufferSize(0), // the meter has one
		grpc.InTapHandle(guard.tap), grpc.ForceServerCodecV2(parcelCodec{encoding.GetCodecV2(proto.Name)}),
	)}
	api.RegisterShardwardenServer(server, door{Service: s})
	grpc_health_v1.RegisterHealthServer(server, server.health)
	reflection.Register(server)
	server.SetServing(false)
	return server
}

// Serve returns when the server has stopped.
func (s *Server) Serve(listener net.Listener) error {
	stop := make(chan struct{})
	defer close(stop)
	go s.guard.keepSweeping(stop)
	return s.Server.Serve(meteringListener{listener, s.guard})
}

// RegisterService puts the guard before each method. An interceptor would come too
// late: gRPC decodes a request before it calls one.
func (s *Server) RegisterService(description *grpc.ServiceDesc, implementation any) {
	guarded, prefix := *description, "/"+description.ServiceName+"/"
	guarded.Methods, guarded.Streams = slices.Clone(guarded.Methods), slices.Clone(guarded.Streams)
	for i, method := range guarded.Methods {
		guarded.Methods[i].Handler = s.guard.unary(prefix+method.MethodName, method.Handler)
	}
	for i, stream := range guarded.Streams {
		guarded.Streams[i].Handler = s.guard.stream(prefix+stream.StreamName, stream)
	}
	s.Server.RegisterService(&guarded, implementation)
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
