package bus

import (
	"context"
	"crypto/subtle"
	"errors"
	"net"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
)

// Pass is what a client of a guarded [Server] may do. Every client may hear
// events. None may publish one, or hear requests, which carry tokens.
type Pass struct {
	// ID gives the client the subjects below _INBOX.<ID>, for replies.
	ID string
	// Requests are the kinds that it may publish.
	Requests []Kind
	// Watch returns when ctx ends, or as soon as the client must go.
	Watch func(ctx context.Context)
}

// ErrTryLater from [ServerConfig.Admit] drops a client without a word. Libraries
// reconnect after that, but give up when they are refused twice.
var ErrTryLater = errors.New("the token cannot be judged now")

var errRefused = errors.New("refused")

// doorman admits the clients of a guarded server.
type doorman struct {
	owner  *Server
	prefix string
	admit  func(token string, from net.Addr) (Pass, error)
	// maxClients is the server's limit, of which one pass may hold half.
	maxClients int

	mu      sync.Mutex
	visits  map[uint64]visit // by the server's id for the client
	byPass  map[string]int
	watches sync.WaitGroup
	closed  bool
}

type visit struct {
	passID string
	end    context.CancelFunc
}

// Check is called at each CONNECT, and for every client at each reload of options.
func (d *doorman) Check(client server.ClientAuthentication) bool {
	options := client.GetOpts()
	if subtle.ConstantTimeCompare([]byte(options.Token), []byte(d.owner.ownToken)) == 1 {
		return true
	}
	token := options.Token
	if token == "" {
		token = options.Password // for libraries that want a user
	}
	pass, err := Pass{}, ErrTryLater
	if token != "" || options.Lang != "" { // or else a reload may have come before its CONNECT
		pass, err = d.admit(token, client.RemoteAddress())
	}
	if err == nil {
		err = d.watch(client.GetID(), pass)
	}
	if errors.Is(err, ErrTryLater) {
		_ = d.owner.nats.DisconnectClientByID(client.GetID()) // it may have left
	}
	if err != nil {
		return false
	}
	publish := &server.SubjectPermission{Deny: []string{">"}}
	if len(pass.Requests) > 0 {
		publish = &server.SubjectPermission{}
	}
	for _, kind := range pass.Requests {
		publish.Allow = append(publish.Allow, requestSubject(d.prefix, kind))
	}
	client.RegisterUser(&server.User{Permissions: &server.Permissions{
		Publish: publish, Subscribe: &server.SubjectPermission{Allow: []string{d.prefix + ".events.>", "_INBOX." + pass.ID + ".>"}},
	}})
	return true
}

// watch refuses a client that changes its token, and would keep its subscriptions.
func (d *doorman) watch(client uint64, pass Pass) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch known, again := d.visits[client]; {
	case again && known.passID == pass.ID:
		return nil
	case again:
		return errRefused
	case d.closed:
		return ErrTryLater
	}
	// The server does not say when a client has left, so those are swept out here.
	nats, full := d.owner.nats, func() bool { return 2*d.byPass[pass.ID] >= d.maxClients }
	if full() || len(d.visits) > 2*nats.NumClients() {
		for id, gone := range d.visits {
			if nats.GetClient(id) != nil {
				continue
			}
			gone.end()
			delete(d.visits, id)
			if d.byPass[gone.passID]--; d.byPass[gone.passID] == 0 {
				delete(d.byPass, gone.passID)
			}
		}
	}
	if full() {
		return ErrTryLater
	}
	d.byPass[pass.ID]++
	ctx, end := context.WithCancel(context.Background()) //nolint:gosec // ended by a sweep, or by close
	d.visits[client] = visit{pass.ID, end}
	d.watches.Go(func() {
		pass.Watch(ctx)
		_ = nats.DisconnectClientByID(client) // it may have left
	})
	return nil
}

func (d *doorman) close() {
	d.mu.Lock()
	d.closed = true
	for _, visit := range d.visits {
		visit.end()
	}
	d.mu.Unlock()
	d.watches.Wait()
}
