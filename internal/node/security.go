package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/cluster"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/auth/certs"
	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/transport/gate"
	"github.com/shardwarden/shardwarden/internal/transport/natsapi"
)

const (
	defaultMaxConnections = 8192
	defaultMaxStreams     = 8192
	defaultClientTimeout  = 10 * time.Second
	// maxNodeConnections is room for 64 members at their busiest.
	maxNodeConnections = 8192
	seedPause          = 100 * time.Millisecond
)

func (c *Config) firstToken() *fsm.Token {
	return &fsm.Token{Hash: c.FirstTokenHash, Name: "first-admin", Role: fsm.RoleAdmin}
}

func (n *Node) loadKeys(context.Context) error {
	c := &n.config
	if c.FirstTokenHash != "" && c.firstToken().Check() != nil {
		return errors.New("--first-token-hash must be the SHA-256 of a token, in lower-case hex")
	}
	if c.SecretFile != "" {
		text, err := secret.ReadFile(c.SecretFile)
		if err != nil {
			return fmt.Errorf("--secret-file: %w", err)
		}
		if n.keyring, err = secret.Parse(text); err != nil {
			return fmt.Errorf("%s: %w", c.SecretFile, err)
		}
		n.watched = append(n.watched, watched{"the cluster secret", []string{c.SecretFile}, text, n.reloadSecret})
	}
	if c.TLS == (certs.Files{}) {
		return nil
	}
	if n.keyring == nil && len(c.Join) > 0 {
		return errors.New(`--tls-cert with --join needs --secret-file: nodes trust each other by the cluster secret, not by certificates; make one with "shardwarden init"`)
	}
	files := watched{what: "the TLS files", paths: []string{c.TLS.Cert, c.TLS.Key, c.TLS.CA}, load: n.loadTLS}
	files.loaded = files.read()
	n.watched = append(n.watched, files)
	if err := n.loadTLS(""); err != nil {
		return fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return nil
}

func (n *Node) loadTLS(string) error {
	config, err := n.config.TLS.Server()
	if err == nil {
		n.tls.Store(config)
	}
	return err
}

func (n *Node) reloadSecret(text string) error {
	withdrawn, err := n.keyring.Update(text)
	if err != nil || n.nats == nil {
		return err
	}
	n.meshing.Lock()
	defer n.meshing.Unlock()
	return n.nats.Rekey(n.keyring.Config(), withdrawn > 0)
}

// gated puts a port for clients behind its gate.
func (n *Node) gated(which port, protocol string) net.Listener {
	config := gate.Config{
		MaxConnections: cmp.Or(n.config.MaxConnections, defaultMaxConnections), Dropped: n.dropped, Secret: n.keyring, Protocol: protocol,
		Ended: func(tokenID string) bool { return n.service.Guard.Ended(tokenID) != nil },
	}
	if n.tls.Load() != nil {
		config.TLS = n.tls.Load
	}
	return gate.New(n.listeners[which], config)
}

func (n *Node) secureRaft(config *cluster.Config) {
	if n.keyring != nil {
		config.Listener = gate.New(config.Listener, gate.Config{MaxConnections: maxNodeConnections, Dropped: n.dropped})
		config.Secret = vouchingKeyring{n.keyring}
	}
}

// A vouchingKeyring keeps other nodes' connections open when the port is full.
type vouchingKeyring struct{ *secret.Keyring }

func (k vouchingKeyring) Server(ctx context.Context, raw net.Conn) (net.Conn, error) {
	conn, err := k.Keyring.Server(ctx, raw)
	if peer, ok := raw.RemoteAddr().(*gate.Peer); ok && err == nil {
		peer.Vouch("")
	}
	return conn, err
}

func (n *Node) secureNATS(config *bus.ServerConfig) {
	config.MaxConnections = cmp.Or(n.config.MaxConnections, defaultMaxConnections)
	if n.tls.Load() != nil {
		config.TLS = &tls.Config{
			MinVersion:         tls.VersionTLS12,
			GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return n.tls.Load(), nil },
		}
	}
	if n.keyring == nil {
		return
	}
	config.RouteTLS, config.Prefix = n.keyring.Config(), n.config.NATSPrefix
	config.Admit = func(token string, from net.Addr) (bus.Pass, error) {
		if !n.opened.Load() {
			return bus.Pass{}, bus.ErrTryLater
		}
		return natsapi.Admit(context.Background(), n.service, token, from) // which bounds its own wait
	}
}

// seedFirstToken runs on a node that has caught up.
func (n *Node) seedFirstToken(ctx context.Context) error {
	for n.config.FirstTokenHash != "" && !n.cluster.State().Seeded {
		result, err := n.cluster.Propose(ctx, fsm.Command{Stamp: n.cluster.Stamp(), SeedToken: n.config.firstToken()})
		if result.Refusal != nil {
			n.log.Warn("--first-token-hash has no effect", "because", api.AsError(result.Refusal).GetMessage())
		}
		if err == nil {
			break
		}
		select {
		case <-time.After(seedPause):
		case <-ctx.Done():
			return fmt.Errorf("could not store the first admin token: %w", err)
		}
	}
	return nil
}

// warnOfExposure names what is weaker than the operator may think.
func (n *Node) warnOfExposure() {
	http, _ := n.listeners[httpPort].Addr().(*net.TCPAddr)
	switch {
	case n.keyring == nil && len(n.cluster.State().Tokens.All()) > 0:
		n.log.Warn("the cluster has tokens, but this node has no --secret-file, and so asks for none")
	case n.keyring == nil && !http.IP.IsLoopback():
		n.log.Warn("--insecure: whoever reaches this node controls the cluster")
	case n.tls.Load() == nil && !http.IP.IsLoopback():
		n.log.Warn("tokens reach this node unencrypted; give it --tls-cert, unless its network is trusted")
	}
}
