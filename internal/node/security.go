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
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/auth/certs"
	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/shared/recording"
	"github.com/shardwarden/shardwarden/internal/transport/gate"
	"github.com/shardwarden/shardwarden/internal/transport/natsapi"
)

const (
	defaultMaxConnections = 8192
	defaultMaxStreams     = 8192
	defaultClientTimeout  = 10 * time.Second
	// maxNodeConnections is room for 64 members at their busiest.
	maxNodeConnections = 8192
	seedRetryPause     = 100 * time.Millisecond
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
		n.keyring, err = secret.Parse(text)
		if err != nil {
			return fmt.Errorf("%s: %w", c.SecretFile, err)
		}
		n.watched = append(n.watched, watchedFiles{"the cluster secret", []string{c.SecretFile}, text, n.reloadSecret})
	}
	if c.TLS == (certs.Files{}) {
		return nil
	}
	if n.keyring == nil && len(c.Join) > 0 {
		return errors.New(`--tls-cert with --join needs --secret-file: nodes trust each other by the cluster secret, not by certificates; make one with "shardwarden init"`)
	}
	files := watchedFiles{what: "the TLS files", paths: []string{c.TLS.Cert, c.TLS.Key, c.TLS.CA}, load: n.loadTLS}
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
	n.meshMu.Lock()
	defer n.meshMu.Unlock()
	return n.nats.Rekey(n.keyring.Config(), withdrawn > 0)
}

// newGuard returns a guard that counts and logs failed logins.
func (n *Node) newGuard() *access.Guard {
	countFailure := n.metrics.Counter("logins_failed_total", "Requests and NATS connections without a live token.")
	countRateExceeded := n.metrics.Counter("token_rate_exceeded_total", "Requests that were refused or delayed because their token was over its request rate.")
	logLimiter := recording.NewLogLimiter()
	return &access.Guard{
		Cluster:     n.cluster,
		NeedsTokens: n.keyring != nil,
		OnFailure: func(from string, err error) {
			countFailure()
			if logLimiter.AllowFrom("login failed", from) {
				n.log.Warn("login failed", "from", from, "because", api.AsError(err).GetMessage())
			}
		},
		Rates: access.TokenRates{PerSecond: cmp.Or(n.config.TokenRate, access.DefaultTokenRate)},
		OnRateExceeded: func(err error) {
			countRateExceeded()
			n.services.Failures.Warn("a token is over its request rate", err)
		},
	}
}

// gated returns the listener of a port for clients, behind its gate.
func (n *Node) gated(which port, protocol string) net.Listener {
	config := gate.Config{
		MaxConnections: cmp.Or(n.config.MaxConnections, defaultMaxConnections), OnEvict: n.countEviction, Secret: n.keyring, Protocol: protocol,
		TokenEnded: func(tokenID string) bool { return n.api.Guard.CheckToken(tokenID) != nil },
	}
	if n.tls.Load() != nil {
		config.TLS = n.tls.Load
	}
	return gate.New(n.listeners[which], config)
}

func (n *Node) secureRaft(config *cluster.Config) {
	if n.keyring != nil {
		config.Listener = gate.New(config.Listener, gate.Config{MaxConnections: maxNodeConnections, OnEvict: n.countEviction})
		config.Secret = protectingKeyring{n.keyring}
	}
}

// A protectingKeyring protects the connections of other nodes from eviction when the port is full.
type protectingKeyring struct{ *secret.Keyring }

func (k protectingKeyring) Server(ctx context.Context, raw net.Conn) (net.Conn, error) {
	conn, err := k.Keyring.Server(ctx, raw)
	if peer, ok := raw.RemoteAddr().(*gate.Peer); ok && err == nil {
		peer.MarkAuthenticated("")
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
	config.RouteTLS = n.keyring.Config()
	config.Prefix = n.config.NATSPrefix
	config.Admit = func(token string, from net.Addr) (bus.Pass, error) {
		if !n.ready.Load() {
			return bus.Pass{}, bus.ErrTryLater
		}
		return natsapi.Login(context.Background(), n.api, token, from) // it bounds its own wait
	}
}

// seedFirstToken stores the first admin token, unless the cluster has had one. The node
// must have caught up.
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
		case <-time.After(seedRetryPause):
		case <-ctx.Done():
			return fmt.Errorf("could not store the first admin token: %w", err)
		}
	}
	return nil
}

// warnOfExposure logs where the node is less secure than its operator may think.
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
