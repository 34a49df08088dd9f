package bus

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// ServerConfig describes an embedded NATS server.
type ServerConfig struct {
	// Listen is the address for clients, and RouteListen the one for routes, which are
	// the connections between the nodes' servers. A port of 0 picks a free one.
	Listen, RouteListen string
	// MaxConnections limits the number of clients. Zero leaves NATS's default.
	MaxConnections int
	// TLS, if set, is required of clients.
	TLS *tls.Config
	// RouteTLS, if set, is used at both ends of a route, and must verify the other end.
	RouteTLS *tls.Config
	// Admit, if set, authenticates each client by its token. A [Bus] that is connected
	// in process needs no token. The clients of one [Pass.ID] may use half of the
	// connections.
	Admit func(token string, from net.Addr) (Pass, error)
	// Prefix starts the subjects that a [Pass] allows. With Admit, [Connect] refuses a
	// different [Config.Prefix].
	Prefix string
	Logger *slog.Logger
}

// Server is an embedded NATS server.
type Server struct {
	nats    *server.Server
	options server.Options
	auth    *authenticator // nil without ServerConfig.Admit
	// ownToken lets this node's own Bus in.
	ownToken string

	// The server was last reloaded with these. The cluster id is the routes' password.
	clusterID string
	routes    []string
}

const (
	routeUser    = "cluster"
	startTimeout = 10 * time.Second
	// loginSeconds is long enough for a TLS handshake, or to look a token up at the leader.
	loginSeconds = 5

	// Our messages hold only a few names, so each client gets tight limits.
	maxPayloadBytes  = 64 << 10
	maxClientBacklog = 16 << 20
	maxSubscriptions = 256
)

// StartServer starts a server. It accepts clients at once, but no routes until
// [Server.Mesh] is called.
func StartServer(config ServerConfig) (*Server, error) {
	host, port, err := hostAndPort(config.Listen)
	routeHost, routePort, routeErr := hostAndPort(config.RouteListen)
	if err := errors.Join(err, routeErr); err != nil {
		return nil, err
	}
	s := &Server{ownToken: rand.Text(), options: server.Options{
		Host: host, Port: port, NoSigs: true, TLSConfig: config.TLS, TLSTimeout: loginSeconds, AuthTimeout: loginSeconds,
		MaxConn: config.MaxConnections, MaxPayload: maxPayloadBytes, MaxPending: maxClientBacklog, MaxSubs: maxSubscriptions,
		Cluster: server.ClusterOpts{
			Name: "shardwarden", Host: routeHost, Port: routePort, PoolSize: -1, NoAdvertise: true,
			Username: routeUser, Password: rand.Text(), TLSConfig: config.RouteTLS, TLSTimeout: loginSeconds,
		},
	}}
	if config.Admit != nil {
		s.auth = newAuthenticator(s, config)
		s.options.CustomClientAuthentication = s.auth
	}
	s.nats, err = server.NewServer(s.options.Clone())
	if err != nil {
		return nil, err
	}
	logger := &serverLogger{cmp.Or(config.Logger, slog.Default()), make(chan error, listeners)}
	s.nats.SetLogger(logger, false, false)
	s.nats.Start()
	deadline := time.Now().Add(startTimeout)
	for !s.nats.ReadyForConnections(25 * time.Millisecond) {
		if s.failedToListen(len(logger.fatal)) || time.Now().After(deadline) {
			s.Close()
			logger.Fatalf("it did not start") // dropped if the server has logged a cause
			return nil, <-logger.fatal
		}
	}
	return s, nil
}

// listeners counts a server's ports: one for clients, and one for routes.
const listeners = 2

// failedToListen reports whether a listener has failed, and the other has opened or failed too.
// A server that is shut down while it opens its route listener leaves that port open.
func (s *Server) failedToListen(failures int) bool {
	finished := failures
	if s.nats.Addr() != nil {
		finished++
	}
	if s.nats.ClusterAddr() != nil {
		finished++
	}
	return failures > 0 && finished >= listeners
}

func hostAndPort(address string) (string, int, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return "", 0, err
	}
	host := cmp.Or(resolved.AddrPort().Addr().Unmap(), netip.IPv4Unspecified())
	return host.String(), cmp.Or(resolved.Port, server.RANDOM_PORT), nil
}

// Addr returns the address for clients.
func (s *Server) Addr() net.Addr { return s.nats.Addr() }

// RouteAddr returns the address for the other nodes' servers.
func (s *Server) RouteAddr() net.Addr { return s.nats.ClusterAddr() }

// Peers returns the number of other servers that this one is connected to.
func (s *Server) Peers() int { return s.nats.NumRemotes() }

// Mesh keeps this server connected to the servers at the addresses in routes. It accepts
// only servers that give the same cluster id, so two clusters do not mix when a node of
// one takes over a port of the other. It must not be called concurrently.
func (s *Server) Mesh(clusterID string, routes []string) error {
	if clusterID == s.clusterID && slices.Equal(routes, s.routes) {
		return nil
	}
	return s.reload(clusterID, routes)
}

// Rekey replaces [ServerConfig.RouteTLS]. If cut is true, it also closes all routes, so
// that they reconnect with the new config. It must not run concurrently with [Server.Mesh].
func (s *Server) Rekey(routeTLS *tls.Config, cut bool) error {
	s.options.Cluster.TLSConfig = routeTLS
	clusterID := cmp.Or(s.clusterID, rand.Text())
	routes := s.routes
	if cut {
		// The server closes the routes that it no longer lists, and those that came
		// in under another password.
		if err := s.reload(rand.Text(), nil); err != nil {
			return err
		}
	}
	return s.reload(clusterID, routes)
}

func (s *Server) reload(clusterID string, routes []string) error {
	options := s.options.Clone()
	options.Cluster.Password = clusterID
	for _, route := range routes {
		options.Routes = append(options.Routes, &url.URL{Scheme: "nats-route", User: url.UserPassword(routeUser, clusterID), Host: route})
	}
	if err := s.nats.ReloadOptions(options); err != nil {
		return err
	}
	s.clusterID = clusterID
	s.routes = slices.Clone(routes)
	return nil
}

// Close stops the server and waits for it.
func (s *Server) Close() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	if s.auth != nil {
		s.auth.close()
	}
}

// serverLogger logs at the debug level, because the server reports routine events, such
// as a node that is down, as errors. It keeps the first fatal errors: logging one is the
// only way in which the server reports a port that is taken.
type serverLogger struct {
	log   *slog.Logger
	fatal chan error
}

func (l *serverLogger) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}

func (l *serverLogger) Noticef(format string, args ...any) {
	l.log.Debug("nats", "says", fmt.Sprintf(format, args...))
}

func (l *serverLogger) Errorf(format string, args ...any) { l.Noticef(format, args...) }
func (l *serverLogger) Warnf(format string, args ...any)  { l.Noticef(format, args...) }
func (*serverLogger) Debugf(string, ...any)               {}
func (*serverLogger) Tracef(string, ...any)               {}
