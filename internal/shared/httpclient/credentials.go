package httpclient

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/shardwarden/shardwarden/api"
)

// Credentials are how a caller gets into a node. The zero value suits a node
// without a secret.
type Credentials struct {
	Token string
	// TLS is nil for cleartext.
	TLS *tls.Config
	// AllowCleartext lets the token leave this machine without TLS.
	AllowCleartext bool
}

// For turns TLS on if a server is given as https://.
func (c Credentials) For(servers ...string) Credentials {
	for _, server := range servers {
		if c.TLS == nil && strings.HasPrefix(strings.TrimSpace(server), "https://") {
			c.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
		}
	}
	return c
}

// Check refuses a token that cannot be sent, or that a network on the way to
// server could read. The error is an [*api.Error].
func (c Credentials) Check(server string) error {
	if strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return api.Errorf(api.CodeInvalidArgument, "the token holds a space, or a character that no token has")
	}
	host, _, _ := net.SplitHostPort(HostPort(server))
	address, _ := netip.ParseAddr(host) // a name is no loopback address
	if c.Token == "" || c.TLS != nil || c.AllowCleartext || address.IsLoopback() || strings.EqualFold(host, "localhost") {
		return nil
	}
	return api.Errorf(api.CodeInvalidArgument,
		"the token would cross the network to %s unencrypted; use TLS, or if that network is trusted, --allow-cleartext (in Go, AllowCleartext)", HostPort(server))
}

// DialOptions bring the credentials to a node's gRPC port.
func (c Credentials) DialOptions() []grpc.DialOption {
	transport := insecure.NewCredentials()
	if c.TLS != nil {
		transport = credentials.NewTLS(c.TLS)
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(transport), grpc.WithNoProxy()}
	if c.Token != "" {
		options = append(options, grpc.WithPerRPCCredentials(bearer{"authorization": "Bearer " + c.Token}))
	}
	return options
}

type bearer map[string]string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return b, nil
}

// RequireTransportSecurity leaves that to [Credentials.Check].
func (bearer) RequireTransportSecurity() bool { return false }
