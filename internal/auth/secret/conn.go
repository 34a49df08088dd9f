package secret

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
)

// Client shakes hands as the side that dialled, and returns what [Keyring.Hold] does.
func (k *Keyring) Client(ctx context.Context, raw net.Conn) (net.Conn, error) {
	secured := tls.Client(raw, k.Config())
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, Explain(err)
	}
	return k.Hold(secured)
}

// Server is [Keyring.Client] for the side that accepted.
func (k *Keyring) Server(ctx context.Context, raw net.Conn) (net.Conn, error) {
	secured := tls.Server(raw, k.Config())
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	return k.Hold(secured)
}

// Hold takes a connection after its handshake, and closes it when the secret that
// the other side showed is withdrawn.
func (k *Keyring) Hold(secured *tls.Conn) (net.Conn, error) {
	tenure := k.tenureOf(new(secured.ConnectionState()))
	if tenure == nil {
		return nil, errors.New("the other side showed no secret that is accepted now")
	}
	raw := secured.NetConn()
	return conn{secured, context.AfterFunc(tenure.ctx, func() { _ = raw.Close() })}, nil
}

type conn struct {
	*tls.Conn
	release func() bool
}

// Read is where the side that dialled hears that its certificate was refused.
func (c conn) Read(data []byte) (int, error) {
	size, err := c.Conn.Read(data)
	return size, Explain(err)
}

// Close sends no TLS goodbye, which could wait for a frozen peer. All that nodes
// say to each other is framed, so a cut shows without it.
func (c conn) Close() error {
	c.release()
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

// Explain turns the ways in which TLS reports another secret into a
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
