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

// ServerConfig places an embedded NATS server. A port of 0 picks a free one.
type ServerConfig struct {
	// Listen is for clients, and RouteListen for the other nodes' servers.
	Listen, RouteListen string
	// MaxConnections bounds the clients. Zero leaves NATS's default.
	MaxConnections int
	// TLS, if set, is required of clients.
	TLS *tls.Config
	// RouteTLS, if set, is for both ends of a route, and must verify both.
	RouteTLS *tls.Config
	// Admit, if set, guards the server: a client needs a token that it accepts.
	// A [Bus] that is connected in process needs none. One [Pass.ID] may hold half
	// of the connections.
	Admit func(token string, from net.Addr) (Pass, error)
	// Prefix is that of the subjects which a [Pass] covers. [Connect] refuses another.
	Prefix string
	Logger *slog.Logger
}

// Server is an embedded NATS server.
type Server struct {
	nats     *server.Server
	options  server.Options
	doorman  doorman
	ownToken string

	meshedAs string
	routes   []string
}

const (
	routeUser = "cluster"
	// loginSeconds covers a handshake, or a look-up of a token at the leader.
	loginSeconds = 5
	// Our messages are a few names long. These keep a client as small.
	maxPayloadBytes, maxClientBacklog, maxSubscriptions = 64 << 10, 16 << 20, 256
)

// StartServer returns a server that listens, but admits no route until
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
		s.doorman = doorman{
			owner: s, prefix: cmp.Or(config.Prefix, defaultPrefix), admit: config.Admit,
			maxClients: cmp.Or(config.MaxConnections, server.DEFAULT_MAX_CONNECTIONS), visits: map[uint64]visit{}, byPass: map[string]int{},
		}
		s.options.CustomClientAuthentication = &s.doorman
	}
	if s.nats, err = server.NewServer(s.options.Clone()); err != nil {
		return nil, err
	}
	logger := &serverLogger{cmp.Or(config.Logger, slog.Default()), make(chan error, 1)}
	s.nats.SetLogger(logger, false, false)
	s.nats.Start()
	for deadline := time.Now().Add(10 * time.Second); !s.nats.ReadyForConnections(25 * time.Millisecond); {
		if len(logger.fatal) > 0 || time.Now().After(deadline) {
			s.Close()
			logger.Fatalf("it did not start")
			return nil, <-logger.fatal
		}
	}
	return s, nil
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

// Mesh keeps this server connected to those at routes. Only servers that give
// the same cluster id are admitted, so clusters never mix when a port changes
// hands. It must not be called concurrently.
func (s *Server) Mesh(clusterID string, routes []string) error {
	if clusterID == s.meshedAs && slices.Equal(routes, s.routes) {
		return nil
	}
	return s.reload(clusterID, routes)
}

// Rekey replaces [ServerConfig.RouteTLS]. With cut, every route is made anew under
// it. It must not run beside [Server.Mesh].
func (s *Server) Rekey(routeTLS *tls.Config, cut bool) error {
	s.options.Cluster.TLSConfig = routeTLS
	clusterID, routes := cmp.Or(s.meshedAs, rand.Text()), s.routes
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
	s.meshedAs, s.routes = clusterID, slices.Clone(routes)
	return nil
}

// Close stops the server and waits for it.
func (s *Server) Close() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	s.doorman.close()
}

// serverLogger keeps the server's chatter, such as its calls to a node that is
// down, at the debug level. The server reports a taken port only by logging it.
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
