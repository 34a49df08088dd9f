package security

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

var must = testkit.Must

// A member is a node with a secret, in this process.
type member struct {
	testnode.Node
	rig.Security
	t *testing.T
}

func newSecurity(t *testing.T) rig.Security {
	security, err := rig.NewSecurity(t.TempDir())
	must(t, err)
	return security
}

func startMembers(t *testing.T, count int, config node.Config) (members []*member) {
	security := newSecurity(t)
	config.SecretFile = security.SecretFile
	config.FirstTokenHash = access.Hash(security.AdminToken)
	config.SharedStore = connstate.NewMemory(connstate.Config{})
	for i := range count {
		config.ID = "n" + strconv.Itoa(i+1)
		members = append(members, &member{testnode.Start(t, config), security, t})
		config.Join = []string{members[0].Address()}
	}
	return members
}

func startMember(t *testing.T) *member { return startMembers(t, 1, node.Config{})[0] }

func bearer(token string) http.Header {
	if token == "" {
		return nil
	}
	return http.Header{"Authorization": {"Bearer " + token}}
}

// send retries while the node is unavailable: on a busy machine, a catch-up may time out.
func send(t *testing.T, method, address, path, body, token string) (reply testnode.Reply) {
	_ = rig.Until(testkit.Context(t), func() error { // the caller looks at the reply
		reply = testnode.Send(t, method, address, path, body, bearer(token))
		if reply.Status == http.StatusServiceUnavailable || reply.Status == http.StatusTooManyRequests {
			return errors.New(reply.Body)
		}
		return nil
	})
	return reply
}

func (m *member) post(token, path, body string) testnode.Reply {
	return send(m.t, http.MethodPost, m.Address(), path, body, token)
}

// token creates a token. fields are the request's fields other than the name.
func (m *member) token(name, fields string) string {
	m.t.Helper()
	token := access.NewToken()
	m.post(m.AdminToken, "/v1/tokens/create", fmt.Sprintf(`{"name": %q, "hash": %q, %s}`, name, access.Hash(token), fields)).Want(m.t, http.StatusOK)
	return token
}

func (m *member) shardToken(name, shard string) string {
	m.t.Helper()
	return m.token(name, fmt.Sprintf(`"role": "shard", "shard": %q`, shard))
}

func (m *member) revoke(name string) {
	m.t.Helper()
	m.post(m.AdminToken, "/v1/tokens/revoke", fmt.Sprintf(`{"id": %q}`, name)).Want(m.t, http.StatusOK, "info.state", "revoked")
}

func (m *member) grpcAddress() string {
	var status *api.ClusterStatusResponse
	testkit.Eventually(m.t, func() (err error) {
		status, err = httpclient.Credentials{Token: m.AdminToken}.Status(m.t.Context(), m.Address(), true)
		return err
	})
	return httpclient.GRPCAddresses(status, "")[0]
}

func dialGRPC(t *testing.T, address string, credentials httpclient.Credentials) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+address, credentials.DialOptions()...)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (m *member) grpc(token string) api.ShardwardenClient {
	return api.NewShardwardenClient(dialGRPC(m.t, m.grpcAddress(), httpclient.Credentials{Token: token}))
}

// watchEvents returns once the node has taken the stream, or refused it.
func watchEvents(ctx context.Context, client api.ShardwardenClient) (api.Shardwarden_WatchEventsClient, error) {
	stream, err := client.WatchEvents(ctx, &api.WatchEventsRequest{})
	if err != nil {
		return nil, err
	}
	if header, _ := stream.Header(); header == nil {
		_, err = stream.Recv()
	}
	return stream, err
}

func dialNATS(t *testing.T, address, token string, options ...nats.Option) (*nats.Conn, error) {
	conn, err := nats.Connect(address, append([]nats.Option{
		nats.Token(token), nats.CustomInboxPrefix("_INBOX." + access.ID(token)), nats.NoReconnect(), nats.Timeout(natsTimeout),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}, options...)...)
	if err == nil {
		t.Cleanup(conn.Close)
	}
	return conn, err
}

func (m *member) nats(token string) (conn *nats.Conn) {
	m.t.Helper()
	testkit.Eventually(m.t, func() (err error) {
		conn, err = dialNATS(m.t, m.NATSAddress(), token)
		return err
	})
	return conn
}

func codeOf(err error) string {
	if err == nil {
		return "ok"
	}
	return api.AsError(err).GetCode()
}

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if codeOf(err) != code {
		t.Fatalf("got %v, want %s", err, code)
	}
}
