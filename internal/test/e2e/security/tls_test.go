package security

import (
	"crypto/tls"
	"net/http"
	"os"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/auth/certs"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

func clientTLS(t *testing.T, files certs.Files) *tls.Config {
	config, err := files.Client()
	must(t, err)
	return config
}

// tryTransports connects to HTTP, gRPC and NATS with these settings, and returns their errors.
func tryTransports(m *member, grpcAddress string, config *tls.Config) (failures [3]error) {
	ctx, credentials := testkit.Context(m.t), httpclient.Credentials{Token: m.AdminToken, TLS: config}
	_, failures[0] = credentials.Status(ctx, m.Address(), true)
	_, failures[1] = api.NewShardwardenClient(dialGRPC(m.t, grpcAddress, credentials)).Dump(ctx, &api.DumpRequest{})
	var options []nats.Option
	if config != nil {
		options = append(options, nats.Secure(config))
	}
	_, failures[2] = dialNATS(m.t, m.NATSAddress(), m.AdminToken, options...)
	return failures
}

func TestTLSWithClientCertificates(t *testing.T) {
	t.Parallel()
	cert, key := testkit.SelfSigned(t)
	clientCert, clientKey := testkit.SelfSigned(t)
	otherCert, otherKey := testkit.SelfSigned(t)
	// The second node joins with the secret alone.
	m := startMembers(t, 2, node.Config{TLS: certs.Files{Cert: cert, Key: key, CA: clientCert}})[1]
	right := certs.Files{Cert: clientCert, Key: clientKey, CA: cert}
	status, err := httpclient.Credentials{Token: m.AdminToken, TLS: clientTLS(t, right)}.Status(testkit.Context(t), m.Address(), true)
	must(t, err)
	grpcAddress := httpclient.GRPCAddresses(status, "")[0]

	for name, config := range map[string]*tls.Config{
		"right": clientTLS(t, right), "no TLS": nil, "no certificate": clientTLS(t, certs.Files{CA: cert}),
		"another certificate": clientTLS(t, certs.Files{Cert: otherCert, Key: otherKey, CA: cert}),
		"another authority":   clientTLS(t, certs.Files{Cert: clientCert, Key: clientKey, CA: otherCert}),
	} {
		for transport, err := range tryTransports(m, grpcAddress, config) {
			if (err == nil) != (name == "right") {
				t.Errorf("%s, over transport %d: %v", name, transport, err)
			}
		}
	}
	testnode.Get(t, m.Address(), "/readyz").Want(t, http.StatusOK) // probes have no certificate
	testnode.Get(t, m.Address(), "/v1/registry/dump").Want(t, http.StatusForbidden, "error.message", "this node speaks only TLS; use https://")

	flags := []string{"--server", m.Address(), "--token", m.AdminToken, "--ca", cert}
	wantText(t, cli(t, 0, append([]string{"doctor", "--client-cert", clientCert, "--client-key", clientKey}, flags...)...), "every node is connected")
	wantText(t, cli(t, 1, "list", "--server", "https://"+m.Address()), "TLS with "+m.Address()+" failed")

	// A certificate is no token.
	config := client.Config{Servers: []string{m.Address()}, Shard: "eu-1", TLS: clientTLS(t, right), Token: access.NewToken()}
	_, err = client.New(testkit.Context(t), config)
	wantCode(t, err, api.CodeUnauthenticated)
	config.Token = m.AdminToken
	shard, err := client.New(testkit.Context(t), config)
	must(t, err)
	defer shard.Close()
	rated := registry.Definition{Name: "R", ID: 1, Direction: registry.ClientToServer, MinIntervalMS: 1000}
	_, err = shard.Apply(t.Context(), registry.Manifest{Modules: []registry.Module{{Name: "M", Range: &registry.Range{Min: 1, Max: 1}, RPCs: []registry.Definition{rated}}}}, registry.ApplyOptions{})
	must(t, err)
	if verdict := shard.Check(t.Context(), &registry.Call{RPCID: 1, Sender: registry.Sender{Identity: "p1"}}); !verdict.Accepted {
		t.Error(verdict)
	}
}

func TestANewCertificateNeedsNoRestart(t *testing.T) {
	t.Parallel()
	cert, key := testkit.SelfSigned(t)
	m, old := startMembers(t, 1, node.Config{TLS: certs.Files{Cert: cert, Key: key}})[0], clientTLS(t, certs.Files{CA: cert})
	credentials := httpclient.Credentials{Token: m.AdminToken, TLS: old}
	status, err := credentials.Status(testkit.Context(t), m.Address(), true)
	must(t, err)
	grpcAddress := httpclient.GRPCAddresses(status, "")[0]
	connected := api.NewShardwardenClient(dialGRPC(t, grpcAddress, credentials))
	_, err = connected.Dump(t.Context(), &api.DumpRequest{})
	must(t, err)

	nextCert, nextKey := testkit.SelfSigned(t)
	next := clientTLS(t, certs.Files{CA: nextCert})
	must(t, os.Rename(nextCert, cert))
	if failures := tryTransports(m, grpcAddress, old); failures != [3]error{} {
		t.Errorf("with half a pair: %v", failures)
	}
	must(t, os.Rename(nextKey, key))
	for transport := range 3 {
		testkit.Eventually(t, func() error { return tryTransports(m, grpcAddress, next)[transport] })
	}
	_, err = connected.Dump(t.Context(), &api.DumpRequest{})
	must(t, err)
}
