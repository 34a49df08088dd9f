package bus

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"net"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
)

// Pass holds the permissions of a client that [ServerConfig.Admit] has accepted. Every
// client may subscribe to events. No client may publish events, or subscribe to
// requests, which carry tokens.
type Pass struct {
	// ID names the client's token. The client may subscribe to the subjects below
	// _INBOX.<ID>, for replies.
	ID string
	// Requests are the kinds of request that the client may publish.
	Requests []Kind
	// Watch must block until ctx ends, or until the client has lost its access. The
	// server then disconnects the client.
	Watch func(ctx context.Context)
}

// ErrTryLater is for [ServerConfig.Admit] to return when it cannot check a token. The
// server then disconnects the client without an authorization error. NATS libraries
// reconnect after that, whereas they give up after two refusals.
var ErrTryLater = errors.New("the token cannot be judged now")

var errTokenChanged = errors.New("the client has changed its token")

// An authenticator checks the clients of a server that has [ServerConfig.Admit].
type authenticator struct {
	server       *Server
	prefix       string
	authenticate func(token string, from net.Addr) (Pass, error)
	// maxClients is the server's limit. The clients of one token may use half of it.
	maxClients int

	mu       sync.Mutex
	sessions map[uint64]session // by the server's id for the client
	perPass  map[string]int     // the number of sessions, by Pass.ID
	watchers sync.WaitGroup
	closed   bool
}

// A session is an authenticated client, whose Pass.Watch is running.
type session struct {
	passID string
	cancel context.CancelFunc
}

func newAuthenticator(s *Server, config ServerConfig) *authenticator {
	return &authenticator{
		server:       s,
		prefix:       cmp.Or(config.Prefix, defaultPrefix),
		authenticate: config.Admit,
		maxClients:   cmp.Or(config.MaxConnections, server.DEFAULT_MAX_CONNECTIONS),
		sessions:     map[uint64]session{},
		perPass:      map[string]int{},
	}
}

// Check is called by NATS at each CONNECT, and for every client when options are reloaded.
func (a *authenticator) Check(client server.ClientAuthentication) bool {
	if subtle.ConstantTimeCompare([]byte(client.GetOpts().Token), []byte(a.server.ownToken)) == 1 {
		return true
	}
	pass, err := a.login(client)
	if errors.Is(err, ErrTryLater) {
		_ = a.server.nats.DisconnectClientByID(client.GetID()) // it may have left
	}
	if err != nil {
		return false
	}
	client.RegisterUser(&server.User{Permissions: a.permissions(pass)})
	return true
}

func (a *authenticator) login(client server.ClientAuthentication) (Pass, error) {
	options := client.GetOpts()
	token := cmp.Or(options.Token, options.Password) // some libraries insist on a user and a password
	if token == "" && options.Lang == "" {
		return Pass{}, ErrTryLater // a reload may have come before the client's CONNECT
	}
	pass, err := a.authenticate(token, client.RemoteAddress())
	if err != nil {
		return Pass{}, err
	}
	return pass, a.startSession(client.GetID(), pass)
}

func (a *authenticator) permissions(pass Pass) *server.Permissions {
	publish := &server.SubjectPermission{}
	for _, kind := range pass.Requests {
		publish.Allow = append(publish.Allow, requestSubject(a.prefix, kind))
	}
	if len(publish.Allow) == 0 { // which NATS would take to allow everything
		publish.Deny = []string{">"}
	}
	subscribe := &server.SubjectPermission{Allow: []string{a.prefix + ".events.>", "_INBOX." + pass.ID + ".>"}}
	return &server.Permissions{Publish: publish, Subscribe: subscribe}
}

// startSession does nothing for a client that has one. It refuses a client that has
// changed its token, because that would keep the subscriptions of the old one.
func (a *authenticator) startSession(client uint64, pass Pass) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if known, ok := a.sessions[client]; ok {
		if known.passID != pass.ID {
			return errTokenChanged
		}
		return nil
	}
	if a.closed {
		return ErrTryLater
	}
	if a.atLimit(pass) || len(a.sessions) > 2*a.server.nats.NumClients() {
		a.dropDisconnected()
	}
	if a.atLimit(pass) {
		return ErrTryLater
	}
	a.perPass[pass.ID]++
	ctx, cancel := context.WithCancel(context.Background()) //nolint:gosec // cancelled by dropDisconnected or close
	a.sessions[client] = session{pass.ID, cancel}
	a.watchers.Go(func() {
		pass.Watch(ctx)
		_ = a.server.nats.DisconnectClientByID(client) // it may have left
	})
	return nil
}

func (a *authenticator) atLimit(pass Pass) bool { return 2*a.perPass[pass.ID] >= a.maxClients }

// dropDisconnected ends the sessions of clients that have left, which NATS does not report.
func (a *authenticator) dropDisconnected() {
	for client, session := range a.sessions {
		if a.server.nats.GetClient(client) != nil {
			continue
		}
		session.cancel()
		delete(a.sessions, client)
		a.perPass[session.passID]--
		if a.perPass[session.passID] == 0 {
			delete(a.perPass, session.passID)
		}
	}
}

func (a *authenticator) close() {
	a.mu.Lock()
	a.closed = true
	for _, session := range a.sessions {
		session.cancel()
	}
	a.mu.Unlock()
	a.watchers.Wait()
}
