package secret

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
)

// Client runs the TLS handshake as the side that dialled, and then calls [Keyring.Track].
func (k *Keyring) Client(ctx context.Context, raw net.Conn) (net.Conn, error) {
	secured := tls.Client(raw, k.Config())
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, Explain(err)
	}
	return k.Track(secured)
}

// Server is [Keyring.Client] for the side that accepted.
func (k *Keyring) Server(ctx context.Context, raw net.Conn) (net.Conn, error) {
	secured := tls.Server(raw, k.Config())
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	return k.Track(secured)
}

// Track wraps a connection after its handshake, and closes it if the secret that the
// other side used is later withdrawn.
func (k *Keyring) Track(secured *tls.Conn) (net.Conn, error) {
	lifetime := k.lifetimeOf(new(secured.ConnectionState()))
	if lifetime == nil {
		return nil, errors.New("the other side showed no secret that is accepted now")
	}
	raw := secured.NetConn()
	return conn{secured, context.AfterFunc(lifetime.ctx, func() { _ = raw.Close() })}, nil
}

type conn struct {
	*tls.Conn
	untrack func() bool
}

// Read is where the side that dialled learns that its certificate was refused.
func (c conn) Read(data []byte) (int, error) {
	size, err := c.Conn.Read(data)
	return size, Explain(err)
}

// Close sends no TLS closing alert, which could block on a frozen peer. All traffic
// between nodes is framed, so truncation is detected without the alert.
func (c conn) Close() error {
	c.untrack()
	return c.NetConn().Close()
}

// MismatchError says that the node that was dialled does not share the secret.
type MismatchError string

func (e MismatchError) Error() string { return string(e) }

// Mismatch reports whether err is a [MismatchError].
func (*Keyring) Mismatch(err error) bool {
	_, is := errors.AsType[MismatchError](err)
	return is
}

// Explain turns the TLS errors that mean a different secret into a
// [MismatchError], and returns other errors as they are.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return MismatchError("it has no cluster secret")
	}
	if _, foreign := errors.AsType[*tls.CertificateVerificationError](err); foreign {
		return MismatchError("it has another cluster secret")
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return MismatchError("it does not accept this cluster secret")
	}
	return err
}
