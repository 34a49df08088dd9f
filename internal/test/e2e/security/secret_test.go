package security

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/certs"
	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func secureProcess(t *testing.T, id string, security rig.Security, args ...string) *rig.Node {
	node := testkit.NewNode(t, id, args...)
	node.Secure(security)
	must(t, node.Up(testkit.Context(t)))
	return node
}

func awaitLogCount(t *testing.T, node *rig.Node, text string, times int) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if strings.Count(node.Log(), text) < times {
			return fmt.Errorf("%s has not said %q %d times", node.ID, text, times)
		}
		return nil
	})
}

func wantExit(t *testing.T, node *rig.Node, text string) {
	t.Helper()
	must(t, node.Start())
	if code, err := node.Wait(testkit.Context(t)); code != 1 || !strings.Contains(node.Log(), text) {
		t.Errorf("%s: exit code %d (%v), want 1 and %q", node.ID, code, err, text)
	}
}

func TestServeRefusesToBeOpenByAccident(t *testing.T) {
	t.Parallel()
	// The address is one for documentation. It is refused before anything is bound.
	for _, flag := range []string{"--listen", "--grpc-listen", "--raft-listen", "--nats-listen", "--nats-route-listen"} {
		wantExit(t, testkit.NewNode(t, "n1", flag, "192.0.2.1:7400"), `needs a cluster secret: make one with "shardwarden init"`)
	}
	weak := newSecurity(t)
	must(t, os.WriteFile(weak.SecretFile, []byte("hunter2\n"), 0o600))
	wantExit(t, testkit.NewNode(t, "n1", "--secret-file", weak.SecretFile), "line 1 is too weak")
}

func TestAProcessWithoutTheSecretCannotJoin(t *testing.T) {
	t.Parallel()
	redis := testkit.Redis(t).URL()
	security, other := newSecurity(t), newSecurity(t)
	first, open := secureProcess(t, "n1", security, "--redis", redis), testkit.Node(t, "open")
	join := func(through *rig.Node, args ...string) *rig.Node {
		return testkit.NewNode(t, "n2", append(args, "--redis", redis, "--join", through.Address())...)
	}
	wantExit(t, join(first), "it needs a cluster secret, and this node has none")
	wantExit(t, join(first, "--secret-file", other.SecretFile), "it has another cluster secret")
	wantExit(t, join(open, "--secret-file", security.SecretFile), "it has no cluster secret")
	cert, key := testkit.SelfSigned(t)
	wantExit(t, join(open, "--tls-cert", cert, "--tls-key", key), "--tls-cert with --join needs --secret-file")
	encrypted := testnode.Start(t, node.Config{TLS: certs.Files{Cert: cert, Key: key}})
	wantExit(t, testkit.NewNode(t, "n2", "--redis", redis, "--join", encrypted.Address()), "it speaks only TLS")
	testkit.AwaitVoters(t, []*rig.Node{first}, 1)

	// A member that comes back with the wrong secret, or none, says why it waits.
	second := secureProcess(t, "n2", security, "--redis", redis, "--join", first.Address())
	for file, complaint := range map[string]string{other.SecretFile: "it has another cluster secret", "": "it has a cluster secret, and this node has none"} {
		second.Kill()
		second.Args = append(second.Args, "--secret-file="+file)
		must(t, second.Start())
		awaitLogCount(t, second, "cannot talk to the node at "+first.Ports.Address(2)+": "+complaint, 1)
	}
}

// greet sends the greeting of a node, and returns the first byte of the answer.
func greet(conn net.Conn, kind byte, addressee string) (byte, error) {
	defer conn.Close()
	if _, err := conn.Write(append([]byte{kind, 1, 'x', byte(len(addressee))}, addressee...)); err != nil {
		return 0, err
	}
	return bufio.NewReader(conn).ReadByte()
}

func TestOnlyTheSecretOpensThePortsBetweenNodes(t *testing.T) {
	t.Parallel()
	security := newSecurity(t)
	node := secureProcess(t, "n1", security)
	status, err := node.Status(t.Context(), true)
	must(t, err)
	ours, err := secret.Load(security.SecretFile)
	must(t, err)
	theirs, err := secret.Parse(secret.New())
	must(t, err)
	// These do not care whom they talk to, so it is the node that must refuse.
	forged, bare := theirs.Config().Clone(), &tls.Config{InsecureSkipVerify: true, ServerName: secret.ServerName}
	forged.InsecureSkipVerify = true

	for name, config := range map[string]*tls.Config{"cleartext": nil, "no certificate": bare, "another secret": forged, "the secret": ours.Config()} {
		open := func(port int) net.Conn {
			conn, err := net.Dial("tcp", node.Ports.Address(port))
			must(t, err)
			if config != nil {
				return tls.Client(conn, config)
			}
			return conn
		}
		const accepted, raftPort, routePort = 1, 2, 4
		for _, kind := range []byte("RP") {
			if answer, err := greet(open(raftPort), kind, status.GetClusterId()+"/n1"); (answer == accepted) != (name == "the secret") {
				t.Errorf("with %s, the Raft port answers %c with %d, %v", name, kind, answer, err)
			}
		}
		route := open(routePort)
		_, _ = io.WriteString(route, "PING\r\n") // the read shows whether it worked
		greeting, _ := bufio.NewReader(route).ReadString('\n')
		_ = route.Close()
		if strings.HasPrefix(greeting, "INFO") != (name == "the secret") {
			t.Errorf("with %s, the route port says %q", name, greeting)
		}
		if _, err := (httpclient.Credentials{TLS: config}).Status(t.Context(), node.Address(), true); (err == nil) != (name == "the secret") {
			t.Errorf("with %s, the HTTP port gives %v", name, err)
		}
	}
}

// awaitMesh waits until a node's NATS is connected to that many others.
func awaitMesh(t *testing.T, node *rig.Node, peers int) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if reply := send(t, http.MethodGet, node.Address(), "/v1/node/diagnose", "", node.Credentials.Token); reply.Field("bus_peers") != fmt.Sprint(peers) {
			return errors.New(reply.Body)
		}
		return nil
	})
}

func TestTheSecretRotatesWithoutARestart(t *testing.T) {
	t.Parallel()
	redis, security, old, next := testkit.Redis(t).URL(), newSecurity(t), secret.New(), secret.New()
	var nodes []*rig.Node
	files := map[*rig.Node]string{}
	for _, id := range []string{"n1", "n2", "n3"} {
		own := rig.Security{SecretFile: newSecurity(t).SecretFile, AdminToken: security.AdminToken}
		must(t, os.WriteFile(own.SecretFile, []byte(old), 0o600))
		// No election of the machine's own making may move the lead to n3.
		args := []string{"--redis", redis, "--election-timeout", "1h"}
		if len(nodes) > 0 {
			args = append(args, "--join", nodes[0].Address())
		}
		nodes = append(nodes, secureProcess(t, id, own, args...))
		files[nodes[len(nodes)-1]] = own.SecretFile
	}
	testkit.AwaitVoters(t, nodes, 3)
	id := 0
	rotate := func(node *rig.Node, secrets ...string) {
		reloads := strings.Count(node.Log(), "reloaded the cluster secret")
		must(t, os.WriteFile(files[node], []byte(strings.Join(secrets, "\r\n")), 0o600))
		awaitLogCount(t, node, "reloaded the cluster secret", reloads+1)
	}
	register := func(through *rig.Node) { // with no retry
		id++
		_, err := through.Credentials.Do(t.Context(), http.MethodPost, through.Address(), "/v1/ranges/register",
			fmt.Appendf(nil, `{"module": "M%d", "min": %[1]d, "max": %[1]d}`, id))
		must(t, err)
	}

	must(t, os.WriteFile(files[nodes[0]], []byte("oops"), 0o600))
	awaitLogCount(t, nodes[0], "cannot reload the cluster secret; going on as before", 1)
	for _, step := range [][]string{{old, next}, {next, old}, {next}} {
		for _, node := range nodes {
			rotate(node, step...)
			register(nodes[1])
			register(nodes[2])
		}
	}
	for _, node := range nodes {
		awaitMesh(t, node, 2)
	}
	retired, err := secret.Parse(old)
	must(t, err)
	_, err = httpclient.Credentials{TLS: retired.Config()}.Status(t.Context(), nodes[0].Address(), true)
	wantCode(t, err, api.CodeUnauthenticated)

	// n3 stands for a stolen machine: the others move on, and it keeps its connections.
	last := secret.New()
	for _, step := range [][]string{{next, last}, {last, next}, {last}} {
		rotate(nodes[0], step...)
		rotate(nodes[1], step...)
	}
	testkit.AwaitVoters(t, nodes[:2], 2)
	awaitMesh(t, nodes[2], 0)
	awaitMesh(t, nodes[0], 1)
	register(nodes[1])
	send(t, http.MethodGet, nodes[2].Address(), "/v1/registry/dump", "", security.AdminToken).Want(t, http.StatusOK, "stale", "true", "revision", fmt.Sprint(id-1))
}

// These are the steps of docs/security.md.
func TestAnOpenClusterIsSecuredNodeByNode(t *testing.T) {
	t.Parallel()
	nodes, security := testkit.Cluster(t, 3, "--redis", testkit.Redis(t).URL()), newSecurity(t)
	token, err := nodes[0].ShardToken(testkit.Context(t), "eu-1")
	must(t, err)
	check := func(node *rig.Node, token string, status int) {
		t.Helper()
		send(t, http.MethodPost, node.Address(), "/v1/check", `{"shard": "eu-1"}`, token).Want(t, status)
	}
	restart := func(node *rig.Node) {
		node.Kill()
		node.Secure(security)
		must(t, node.Start())
	}
	restart(nodes[0])
	check(nodes[2], token, http.StatusOK)
	restart(nodes[1])
	check(nodes[2], token, http.StatusOK)
	must(t, nodes[0].AwaitReady(testkit.Context(t)))
	check(nodes[0], token, http.StatusOK)
	restart(nodes[2])
	testkit.AwaitVoters(t, nodes, 3)
	for _, node := range nodes {
		check(node, token, http.StatusOK)
		check(node, "", http.StatusUnauthorized)
	}
}
