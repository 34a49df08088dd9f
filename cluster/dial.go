package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"golang.org/x/time/rate"
)

// A dialer opens this node's connections to others. The zero dialer has no secret.
type dialer struct {
	from   string // this node's id
	secret Secret
	// complain hears of a node that does not share the secret.
	complain func(error)
}

func newDialer(from string, secret Secret, log *slog.Logger) dialer {
	now := &rate.Sometimes{Interval: 10 * time.Second}
	return dialer{from, secret, func(err error) { now.Do(func() { log.Error(err.Error()) }) }}
}

var errNeedsSecret = errors.New("it has a cluster secret, and this node has none")

func (d dialer) dial(ctx context.Context, kind byte, to peer) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*peerTimeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", to.address)
	if err != nil {
		return nil, errorf(undelivered, "%v", err)
	}
	keep := context.AfterFunc(ctx, func() { _ = raw.Close() })
	conn := raw
	if d.secret != nil {
		if conn, err = d.secret.Client(ctx, raw); err != nil {
			conn = raw
		}
	}
	if err == nil {
		err = d.introduce(conn, kind, to)
	}
	if keep() && err == nil {
		return conn, nil
	}
	_ = conn.Close()
	if differs := d.secret != nil && d.secret.Mismatch(err); !differs && !errors.Is(err, errNeedsSecret) {
		return nil, errorf(undelivered, "%s does not answer as the node that is expected there", to.address)
	}
	message := fmt.Sprintf("cannot talk to the node at %s: %v; give every node the same --secret-file", to.address, err)
	failure := &Error{Code: undelivered, Message: message, mismatch: true}
	if d.complain != nil {
		d.complain(failure)
	}
	return nil, failure
}

func (d dialer) introduce(conn net.Conn, kind byte, to peer) error {
	greeting := []byte{kind}
	for _, text := range []string{d.from, to.addressee} {
		greeting = append(append(greeting, byte(len(text))), text...) //nolint:gosec // validID keeps it short
	}
	var answer [1]byte
	_, err := conn.Write(greeting)
	if err == nil {
		_, err = io.ReadFull(conn, answer[:])
	}
	switch {
	case err != nil || answer[0] == accepted:
		return err
	case answer[0] == needsSecret:
		return errNeedsSecret
	default:
		return errors.New("the greeting was not accepted")
	}
}
