package backends

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// outsideNATS is a real server that keeps its ports through a restart.
type outsideNATS struct {
	*server.Server
	t       *testing.T
	ports   rig.Ports
	options server.Options
}

func newNATS(t *testing.T) *outsideNATS {
	t.Helper()
	ports := testkit.Ports(t)
	return &outsideNATS{t: t, ports: ports, options: server.Options{Host: "127.0.0.1", Port: ports.Base, NoSigs: true, NoLog: true, AuthTimeout: 60, TLSTimeout: 60}}
}

func (n *outsideNATS) up() {
	n.t.Helper()
	var err error
	n.Server, err = server.NewServer(n.options.Clone())
	testkit.Must(n.t, err)
	n.t.Cleanup(n.Shutdown)
	n.Start()
	if !n.ReadyForConnections(time.Minute) {
		n.t.Fatal("NATS did not start")
	}
}

func (n *outsideNATS) down() {
	n.Shutdown()
	n.WaitForShutdown()
}

func (n *outsideNATS) url(credentials string) string {
	return "nats://" + credentials + n.ports.Address(0)
}

// wantDisconnectOverNATS waits until a disconnect that is sent to address is carried
// out, answered and announced.
func (s shard) wantDisconnectOverNATS(address string, options ...nats.Option) {
	s.t.Helper()
	conn, err := nats.Connect(address, append(options, nats.Timeout(time.Minute))...)
	testkit.Must(s.t, err)
	defer conn.Close()
	events, err := conn.SubscribeSync("shardwarden.events.disconnect")
	testkit.Must(s.t, err)
	testkit.Eventually(s.t, func() error {
		identity := rand.Text()
		s.expect("accepted", identity)
		reply, err := conn.Request("shardwarden.requests.disconnect", fmt.Appendf(nil, `{"shard": "eu", "identity": %q}`, identity), 2*time.Second)
		if err != nil {
			return err
		}
		if !strings.Contains(string(reply.Data), `"cleared"`) {
			s.t.Fatalf("the reply is %s", reply.Data)
		}
		s.expect("accepted", identity)
		for {
			if event, err := events.NextMsg(2 * time.Second); err != nil || strings.Contains(string(event.Data), identity) {
				return err
			}
		}
	})
}

func TestOutsideNATSCluster(t *testing.T) {
	t.Parallel()
	servers := []*outsideNATS{newNATS(t), newNATS(t)}
	for i, one := range servers {
		// These are the permissions that the docs give.
		one.options.Users = []*server.User{{Username: "shard", Password: "any"}, {Username: "node", Password: secret, Permissions: &server.Permissions{
			Publish:   &server.SubjectPermission{Allow: []string{"shardwarden.events.*", "shardwarden.wake"}},
			Subscribe: &server.SubjectPermission{Allow: []string{"shardwarden.events.*", "shardwarden.wake", "shardwarden.requests.*"}},
			Response:  &server.ResponsePermission{},
		}}}
		one.options.Cluster = server.ClusterOpts{Name: "outside", Host: "127.0.0.1", Port: one.ports.Base + 1}
		one.options.Routes = []*url.URL{{Scheme: "nats-route", Host: servers[1-i].ports.Address(1)}}
		one.up()
	}
	urls := servers[0].url("node:"+secret+"@") + "," + servers[1].url("node:"+secret+"@")
	s := start(t, "n1", "--nats-file", writeFile(t, urls+"\n"))
	for i, one := range servers {
		s.wantDisconnectOverNATS(one.url("shard:any@"))
		one.down()
		s.wantDisconnectOverNATS(servers[1-i].url("shard:any@"))
		one.up()
	}

	for _, one := range servers {
		one.down()
	}
	testkit.Eventually(t, func() error { return s.checkField("/v1/node/diagnose", "{}", "bus_connected", false) })
	s.wantWorking()
	servers[0].up()
	s.wantDisconnectOverNATS(servers[0].url("shard:any@"))
	testkit.AwaitLog(t, s.Node, "reconnected to NATS")
	s.wantSecretHidden()

	wantRefusedStart(t, "Authorization Violation", "--log-level", "debug", "--nats", servers[0].url("shard:"+secret+"@"))
}

func TestNATSCredentialsFileAndTLS(t *testing.T) {
	t.Parallel()
	operator, operatorErr := nkeys.CreateOperator()
	account, accountErr := nkeys.CreateAccount()
	user, userErr := nkeys.CreateUser()
	testkit.Must(t, errors.Join(operatorErr, accountErr, userErr))
	public := func(pair nkeys.KeyPair) string {
		key, err := pair.PublicKey()
		testkit.Must(t, err)
		return key
	}
	accountJWT, accountErr := jwt.NewAccountClaims(public(account)).Encode(operator)
	userJWT, userErr := jwt.NewUserClaims(public(user)).Encode(account)
	seed, seedErr := user.Seed()
	text, err := jwt.FormatUserConfig(userJWT, seed)
	accounts := &server.MemAccResolver{}
	testkit.Must(t, errors.Join(accountErr, userErr, seedErr, err, accounts.Store(public(account), accountJWT)))
	credentials := writeFile(t, string(text))

	outside := newNATS(t)
	cert, key := testkit.SelfSigned(t)
	outside.options.TrustedKeys = []string{public(operator)}
	outside.options.AccountResolver = accounts
	outside.options.TLSConfig, err = server.GenTLSConfig(&server.TLSConfigOpts{CertFile: cert, KeyFile: key})
	testkit.Must(t, err)
	outside.up()

	s := start(t, "n1", "--nats", outside.url(""), "--nats-credentials", credentials, "--nats-ca", cert)
	s.wantDisconnectOverNATS(outside.url(""), nats.UserCredentials(credentials), nats.RootCAs(cert))
	outside.down()
	outside.up()
	s.wantDisconnectOverNATS(outside.url(""), nats.UserCredentials(credentials), nats.RootCAs(cert))
	if strings.Contains(s.Log(), string(seed)) {
		t.Error("the seed is in the log")
	}
	wantRefusedStart(t, "Authorization Violation", "--nats", outside.url(""), "--nats-ca", cert)
	wantRefusedStart(t, "unknown authority", "--nats", outside.url(""), "--nats-credentials", credentials)
	wantRefusedStart(t, "cannot use NATS", "--nats", outside.url(""), "--nats-ca", cert, "--nats-credentials", writeFile(t, secret))
}

func TestMalformedNATS(t *testing.T) {
	t.Parallel()
	address := deadAddress(t)
	wantRefusedStart(t, "invalid port", "--log-level", "debug", "--nats", "nats://node:"+secret+"@127.0.0.1:65536")
	wantRefusedStart(t, "percent-encoded", "--nats", "nats://node:"+secret+"%@"+address)
	wantRefusedStart(t, "percent-encoded", "--nats-file", writeFile(t, "nats://node:"+secret+"/@"+address))
}
