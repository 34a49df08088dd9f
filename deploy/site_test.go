package deploy

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// portsPerNode is how many consecutive ports a node uses, starting with the HTTP port.
const portsPerNode = 5

// A site runs machines as processes. It maps hosts and ports to loopback and
// paths to temporary folders, and changes nothing else. An address that would
// lead nowhere in the real deployment fails the test, before anything starts.
type site struct {
	t        *testing.T
	machines []*machine
	// redis maps host:port, as the files give it, to a running server.
	redis map[string]*rig.Redis
	// program replaces the tests' own build of shardwarden.
	program string
}

// start starts all machines at once, and waits until they are one cluster.
func (s *site) start() {
	s.t.Helper()
	for i, m := range s.machines {
		m.node = testkit.NewNode(s.t, "machine"+strconv.Itoa(i))
		m.settings = map[string]string{}
		m.rewrite(s.t, func(flag, value string) string {
			m.settings[flag] = value
			return value
		})
		if m.settings["listen"] == "" || m.settings["data"] == "" {
			s.t.Fatalf("listen and data must be given, to be mapped: %v", m.settings)
		}
	}
	for _, m := range s.machines {
		s.prepare(m)
	}
	for _, m := range s.machines {
		testkit.Must(s.t, m.node.Start())
	}
	for _, m := range s.machines {
		testkit.Must(s.t, m.node.AwaitReady(testkit.Context(s.t)))
	}
	testkit.AwaitVoters(s.t, s.nodes(), len(s.machines))
	for _, m := range s.machines {
		if _, err := get(s.t, m.node.Address(), "/v1/registry/dump"); err == nil {
			s.t.Fatalf("%s lets anyone in", m.node.ID)
		}
	}
}

// token creates a token as the docs do, with a command inside a machine.
func (s *site) token(flags ...string) string {
	lines := strings.Fields(s.command(s.machines[0], append([]string{"token", "create", "test"}, flags...)...))
	return lines[len(lines)-1]
}

func (s *site) nodes() (nodes []*rig.Node) {
	for _, m := range s.machines {
		nodes = append(nodes, m.node)
	}
	return nodes
}

func (s *site) prepare(m *machine) {
	root := s.t.TempDir()
	// A new volume already has this folder, which must not stop the node.
	testkit.Must(s.t, os.MkdirAll(filepath.Join(root, m.volume, "lost+found"), 0o700))
	mapped := m.rewrite(s.t, func(flag, value string) string { return s.mapSetting(m, root, flag, value) })
	if path := m.settings["config"]; path != "" {
		write(s.t, filepath.Join(root, path), mapped.config)
	}
	keyring, err := secret.Load(filepath.Join(root, m.settings["secret-file"]))
	testkit.Must(s.t, err)
	m.root = root
	m.node.Credentials.TLS = keyring.Config()
	m.node.Args = mapped.args
	m.node.Env = append(m.node.Env, mapped.env...)
	if s.program != "" {
		m.node.Path = s.program
	}
}

func (s *site) mapSetting(m *machine, root, flag, value string) string {
	switch flag {
	case "listen":
		// This test runs on loopback, where such a mistake would otherwise go unnoticed.
		if strings.HasPrefix(value, "127.0.0.1:") && len(m.names) > 0 {
			s.t.Fatalf("nobody could reach %s on %s", m.names[0], value)
		}
		return m.node.Address()
	case "server":
		return s.port(m, strings.TrimPrefix(value, "127.0.0.1:"))
	case "advertise":
		if !slices.Equal(s.lookUp(value), []*machine{m}) {
			s.t.Fatalf("advertise %s does not lead to this machine alone", value)
		}
		return "127.0.0.1"
	case "join":
		return s.addresses(value)
	case "redis":
		return s.redisURL(value)
	case "redis-file":
		write(s.t, filepath.Join(root, value), s.redisURL(m.files[value]))
		return filepath.Join(root, value)
	case "secret-file", "token-file", "tls-cert", "tls-key":
		if m.files[value] == "" {
			s.t.Fatalf("%s %s is not on this machine", flag, value)
		}
		write(s.t, filepath.Join(root, value), m.files[value])
		return filepath.Join(root, value)
	case "data":
		if value != m.volume {
			s.t.Fatalf("the data folder %s is not the volume %s", value, m.volume)
		}
		return filepath.Join(root, value)
	case "config":
		return filepath.Join(root, value)
	default:
		if strings.ContainsAny(value, ":/.") {
			s.t.Fatalf("%s %s looks like an address or a path, and mapSetting does not know it", flag, value)
		}
		return value
	}
}

func (s *site) lookUp(name string) []*machine {
	return slices.DeleteFunc(slices.Clone(s.machines), func(m *machine) bool { return !slices.Contains(m.names, name) })
}

// port returns the address that stands for a port of m.
func (s *site) port(m *machine, port string) string {
	_, http, _ := net.SplitHostPort(m.settings["listen"])
	first, _ := strconv.Atoi(http)
	number, err := strconv.Atoi(port)
	if err != nil || number < first || number >= first+portsPerNode {
		s.t.Fatalf("a node that listens on %s has no port %q", m.settings["listen"], port)
	}
	return m.node.Ports.Address(number - first)
}

// addresses maps a list of host:port. A name gives all the machines behind it.
func (s *site) addresses(list string) string {
	var mapped []string
	for address := range strings.SplitSeq(list, ",") {
		host, port, _ := net.SplitHostPort(address)
		if len(s.lookUp(host)) == 0 {
			s.t.Fatalf("%s leads to no machine", address)
		}
		for _, m := range s.lookUp(host) {
			mapped = append(mapped, s.port(m, port))
		}
	}
	return strings.Join(mapped, ",")
}

func (s *site) redisURL(text string) string {
	parsed, err := url.Parse(text)
	if err != nil || s.redis[parsed.Host] == nil {
		s.t.Fatalf("%q leads to no Redis", text)
	}
	parsed.Host = s.redis[parsed.Host].Address()
	return parsed.String()
}

// command runs shardwarden inside m, with its environment.
func (s *site) command(m *machine, args ...string) string {
	s.t.Helper()
	// Without a variable for it, --server would be the default port.
	if m.settings["server"] == "" {
		args = append(slices.Clone(args), "--server", s.port(m, httpclient.DefaultPort))
	}
	if path := m.settings["config"]; path != "" && len(m.env) == 0 { // a systemd host has no variable for it
		args = append(slices.Clone(args), "--config", filepath.Join(m.root, path))
	}
	return run(s.t, m.node.Env, m.node.Path, args...)
}

// restart stops all machines, starts them again, and checks that the registry
// was kept on the volumes.
func (s *site) restart() {
	s.t.Helper()
	s.command(s.machines[0], "apply", "../examples/mymod.yaml")
	for _, m := range s.machines {
		testkit.Stop(s.t, m.node)
	}
	for _, m := range s.machines {
		testkit.Must(s.t, m.node.Start())
	}
	for _, m := range s.machines {
		testkit.Must(s.t, m.node.AwaitReady(testkit.Context(s.t)))
		if listed := s.command(m, "list"); !strings.Contains(listed, "Interact") {
			s.t.Errorf("after a restart the registry is:\n%s", listed)
		}
	}
}

func get(t *testing.T, address, path string) (string, error) {
	body, err := httpclient.Do(testkit.Context(t), http.MethodGet, address, path, nil)
	if err != nil {
		return "", fmt.Errorf("GET %s: %w", path, err)
	}
	return string(body), nil
}

func dial(t *testing.T, address string) {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	testkit.Must(t, err)
	testkit.Must(t, conn.Close())
}
