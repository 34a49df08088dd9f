package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"golang.org/x/time/rate"
)

// A dialer opens this node's connections to others. The zero dialer has no secret, and
// logs nothing.
type dialer struct {
	from   string // this node's id
	secret Secret
	// logWrongSecret is told of each node that does not share the secret.
	logWrongSecret func(error)
}

func newDialer(from string, secret Secret, log *slog.Logger) dialer {
	sometimes := &rate.Sometimes{Interval: 10 * time.Second}
	return dialer{from, secret, func(err error) {
		sometimes.Do(func() { log.Error(err.Error()) })
	}}
}

func (n *Node) dialRaft(id string) (net.Conn, error) {
	member, ok := n.addresses.find(id)
	if !ok {
		return nil, fmt.Errorf("%s has no known address", id)
	}
	return n.peers.dial(n.ctx, kindRaft, n.peerOf(member))
}

// dial connects and greets. Its errors have the code undelivered.
func (d dialer) dial(ctx context.Context, kind byte, to peer) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", to.address)
	if err != nil {
		return nil, errorf(undelivered, "%v", err)
	}
	stopTimeout := context.AfterFunc(ctx, func() { _ = raw.Close() })
	conn, err := d.handshake(ctx, raw, greeting{kind, d.from, to.addressee})
	inTime := stopTimeout()
	if err == nil && inTime {
		return conn, nil
	}
	_ = conn.Close()

	wrongSecret := errors.Is(err, errNeedsSecret) || (d.secret != nil && d.secret.Mismatch(err))
	if !wrongSecret {
		return nil, errorf(undelivered, "%s does not answer as the node that is expected there", to.address)
	}
	message := fmt.Sprintf("cannot talk to the node at %s: %v; give every node the same --secret-file", to.address, err)
	failure := &Error{Code: undelivered, Message: message, wrongSecret: true}
	if d.logWrongSecret != nil {
		d.logWrongSecret(failure)
	}
	return nil, failure
}

// handshake returns the connection to use, or with an error the one to close.
func (d dialer) handshake(ctx context.Context, raw net.Conn, hello greeting) (net.Conn, error) {
	if d.secret == nil {
		return raw, hello.send(raw)
	}
	secured, err := d.secret.Client(ctx, raw)
	if err != nil {
		return raw, err
	}
	return secured, hello.send(secured)
}
