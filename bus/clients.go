package bus

import (
	"context"
	"crypto/subtle"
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

// doorman admits the clients of a guarded server.
type doorman struct {
	owner  *Server
	prefix string
	admit  func(token string, from net.Addr) (Pass, bool)

	mu      sync.Mutex
	visits  map[uint64]visit // by the server's id for the client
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
	pass, ok := d.admit(token, client.RemoteAddress())
	if !ok || !d.watch(client.GetID(), pass) {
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
func (d *doorman) watch(client uint64, pass Pass) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if known, again := d.visits[client]; again || d.closed {
		return known.passID == pass.ID
	}
	// The server does not say when a client has left, so those are swept out here.
	nats := d.owner.nats
	if len(d.visits) > 2*nats.NumClients() {
		for id, gone := range d.visits {
			if nats.GetClient(id) == nil {
				gone.end()
				delete(d.visits, id)
			}
		}
	}
	ctx, end := context.WithCancel(context.Background()) //nolint:gosec // ended by a sweep, or by close
	d.visits[client] = visit{pass.ID, end}
	d.watches.Go(func() {
		pass.Watch(ctx)
		_ = nats.DisconnectClientByID(client) // it may have left
	})
	return true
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
