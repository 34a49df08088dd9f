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

// Credentials authenticate a caller to a node. The zero value suits a cluster without a secret.
type Credentials struct {
	Token string
	// TLS is nil for cleartext.
	TLS *tls.Config
	// AllowCleartext lets the token leave this machine without TLS.
	AllowCleartext bool
}

// For returns the credentials with TLS turned on, if any server is given as https://.
func (c Credentials) For(servers ...string) Credentials {
	for _, server := range servers {
		if c.TLS == nil && strings.HasPrefix(strings.TrimSpace(server), "https://") {
			c.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
		}
	}
	return c
}

// Check refuses a token that does not fit into a header, or that would cross a network to
// server unencrypted. The error is an [*api.Error].
func (c Credentials) Check(server string) error {
	if strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return api.Errorf(api.CodeInvalidArgument, "the token holds a space, or a character that no token has")
	}
	host, _, _ := net.SplitHostPort(HostPort(server))
	address, _ := netip.ParseAddr(host) // for a name, the zero Addr is not loopback
	if c.Token == "" || c.TLS != nil || c.AllowCleartext || address.IsLoopback() || strings.EqualFold(host, "localhost") {
		return nil
	}
	return api.Errorf(api.CodeInvalidArgument,
		"the token would cross the network to %s unencrypted; use TLS, or if that network is trusted, --allow-cleartext (in Go, AllowCleartext)", HostPort(server))
}

// DialOptions returns the credentials as options for a gRPC connection.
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

// bearer is the metadata of every gRPC request.
type bearer map[string]string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return b, nil
}

// RequireTransportSecurity leaves that decision to [Credentials.Check].
func (bearer) RequireTransportSecurity() bool { return false }
