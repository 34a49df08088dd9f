package secret

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"sync/atomic"
)

// Keyring presents the first of its secrets and accepts them all, so that nodes
// can move to a new one one by one. It is safe for concurrent use.
type Keyring struct {
	current atomic.Pointer[generation]
}

type generation struct {
	config *tls.Config
	// accepted is by the authority's public key.
	accepted map[string]*tenure
}

// A tenure lasts for as long as a secret is accepted.
type tenure struct {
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
// whose other side showed one that is now withdrawn. It must not run beside itself.
func (k *Keyring) Update(text string) (withdrawn int, _ error) {
	secrets, err := parse(text)
	if err != nil {
		return 0, err
	}
	old, roots := k.current.Load(), x509.NewCertPool()
	next := &generation{accepted: map[string]*tenure{}, config: &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: ServerName,
		RootCAs: roots, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert, SessionTicketsDisabled: true,
	}}
	for i, secret := range secrets {
		authority, err := derive(secret)
		if err == nil && i == 0 {
			next.config.Certificates = make([]tls.Certificate, 1)
			next.config.Certificates[0], err = authority.issue()
		}
		if err != nil {
			return 0, err
		}
		roots.AddCert(authority.certificate)
		key := string(authority.certificate.RawSubjectPublicKeyInfo)
		if next.accepted[key] = old.accepted[key]; next.accepted[key] == nil {
			ctx, end := context.WithCancel(context.Background()) //nolint:gosec // ended by a later Update
			next.accepted[key] = &tenure{ctx, end}
		}
	}
	k.current.Store(next)
	for key, tenure := range old.accepted {
		if next.accepted[key] == nil {
			tenure.end()
			withdrawn++
		}
	}
	return withdrawn, nil
}

// Config is for either end of a connection, under the secrets as they are now.
// It must not be modified.
func (k *Keyring) Config() *tls.Config { return k.current.Load().config }

func (k *Keyring) tenureOf(state *tls.ConnectionState) *tenure {
	if len(state.VerifiedChains) == 0 {
		return nil
	}
	chain := state.VerifiedChains[0]
	return k.current.Load().accepted[string(chain[len(chain)-1].RawSubjectPublicKeyInfo)]
}
