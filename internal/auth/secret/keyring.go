package secret

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"sync/atomic"
)

// Keyring presents the first of its secrets and accepts them all, so that nodes
// can switch to a new secret one node at a time. It is safe for concurrent use.
type Keyring struct {
	current atomic.Pointer[generation]
}

// A generation is one version of the secret file. It is immutable.
type generation struct {
	config *tls.Config
	// accepted is keyed by the public key of each secret's authority.
	accepted map[string]*lifetime
}

// A lifetime ends when its secret is no longer accepted.
type lifetime struct {
	ctx context.Context //nolint:containedctx // the secret's lifetime
	end context.CancelFunc
}

// Parse reads the text of a secret file.
func Parse(text string) (*Keyring, error) {
	k := &Keyring{}
	k.current.Store(&generation{})
	if _, err := k.Update(text); err != nil {
		return nil, err
	}
	return k, nil
}

// Update replaces the secrets, or on an error keeps them. It closes connections
// whose other side used a secret that is withdrawn. Calls of Update must not overlap.
func (k *Keyring) Update(text string) (withdrawn int, _ error) {
	secrets, err := parse(text)
	if err != nil {
		return 0, err
	}
	old := k.current.Load()
	roots := x509.NewCertPool()
	next := &generation{accepted: map[string]*lifetime{}, config: &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: ServerName,
		RootCAs: roots, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert, SessionTicketsDisabled: true,
	}}
	for i, secret := range secrets {
		authority, err := derive(secret)
		if err != nil {
			return 0, err
		}
		if i == 0 {
			own, err := authority.issue()
			if err != nil {
				return 0, err
			}
			next.config.Certificates = []tls.Certificate{own}
		}
		roots.AddCert(authority.certificate)
		key := string(authority.certificate.RawSubjectPublicKeyInfo)
		next.accepted[key] = old.accepted[key]
		if next.accepted[key] == nil {
			ctx, end := context.WithCancel(context.Background()) //nolint:gosec // ended by a later Update
			next.accepted[key] = &lifetime{ctx, end}
		}
	}
	k.current.Store(next)
	for key, lifetime := range old.accepted {
		if next.accepted[key] == nil {
			lifetime.end()
			withdrawn++
		}
	}
	return withdrawn, nil
}

// Config returns the TLS settings of the current secrets, for either end of a connection.
// It must not be modified.
func (k *Keyring) Config() *tls.Config { return k.current.Load().config }

func (k *Keyring) lifetimeOf(state *tls.ConnectionState) *lifetime {
	if len(state.VerifiedChains) == 0 {
		return nil
	}
	chain := state.VerifiedChains[0]
	return k.current.Load().accepted[string(chain[len(chain)-1].RawSubjectPublicKeyInfo)]
}
