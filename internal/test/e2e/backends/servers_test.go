package backends

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// A rewrite replaces a command on its way to Redis.
type rewrite func(command []string) []string

// imitate returns the URL of a proxy that makes a real Redis act like another server.
func imitate(t *testing.T, server *rig.Redis, change rewrite) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	forward := func(client net.Conn) {
		defer client.Close()
		target, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Address())
		if err != nil {
			return
		}
		defer target.Close()
		go func() { _, _ = io.Copy(client, target) }()
		requests := bufio.NewReader(client)
		for command := readCommand(requests); command != nil; command = readCommand(requests) {
			command[0] = strings.ToUpper(command[0])
			command = change(command)
			text := fmt.Appendf(nil, "*%d\r\n", len(command))
			for _, word := range command {
				text = fmt.Appendf(text, "$%d\r\n%s\r\n", len(word), word)
			}
			_, _ = target.Write(text)
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go forward(client)
		}
	}()
	return "redis://" + listener.Addr().String()
}

// readCommand returns nil at the end of the connection.
func readCommand(requests *bufio.Reader) (command []string) {
	var words, size int
	if _, err := fmt.Fscanf(requests, "*%d\r\n", &words); err != nil {
		return nil
	}
	for range words {
		if _, err := fmt.Fscanf(requests, "$%d\r\n", &size); err != nil {
			return nil
		}
		word := make([]byte, size+len("\r\n"))
		if _, err := io.ReadFull(requests, word); err != nil {
			return nil
		}
		command = append(command, string(word[:size]))
	}
	return command
}

func greetAs(version string) rewrite {
	return func(command []string) []string {
		if command[0] != "HELLO" {
			return command
		}
		return []string{"EVAL", fmt.Sprintf("return {'server', 'redis', 'version', %q, 'mode', 'standalone', 'role', 'master'}", version), "0"}
	}
}

// refuseUndeclaredKeys gives scripts a redis.call that checks its first key, as Dragonfly's does.
func refuseUndeclaredKeys(command []string) []string {
	const guard = `local real = redis
local redis = setmetatable({call = function(name, key, ...)
  for _, declared in ipairs(KEYS) do
    if key == declared then return real.call(name, key, ...) end
  end
  if key == nil then return real.call(name) end
  error({err = 'ERR script tried accessing undeclared key, key: ' .. key})
end}, {__index = real})
`
	if command[0] == "EVAL" {
		flags := regexp.MustCompile(`^#!.*\n`).FindString(command[1])
		command[1] = flags + guard + command[1][len(flags):]
	}
	return command
}

// wantDoctor waits until doctor exits with code, and prints a line that starts with the pattern.
func (s shard) wantDoctor(code int, pattern string) {
	s.t.Helper()
	testkit.Eventually(s.t, func() error {
		result := testkit.Run(s.t, "doctor", "--server", s.Address())
		if result.Code != code || !regexp.MustCompile("(?m)^"+pattern).MatchString(result.Stdout) {
			return fmt.Errorf("want %q and exit code %d, got %+v", pattern, code, result)
		}
		return nil
	})
}

// soleMaster starts a Redis Cluster whose one master has all slots.
func soleMaster(t *testing.T, args func(rig.Ports) []string) *rig.Redis {
	t.Helper()
	testkit.NeedRedis(t)
	server, err := rig.NewRedis(t.TempDir(), "--cluster-enabled", "yes", "--cluster-announce-ip", "127.0.0.1")
	testkit.Must(t, err)
	t.Cleanup(server.Close)
	server.Args = append(server.Args, "--cluster-port", strconv.Itoa(server.Ports.Base+1))
	server.Args = append(server.Args, args(server.Ports)...)
	ctx := testkit.Context(t)
	testkit.Must(t, server.Up(ctx))
	testkit.Must(t, server.Do(ctx, "CLUSTER", "ADDSLOTSRANGE", 0, 16383).Err())
	testkit.Must(t, server.AwaitReply(ctx, "cluster_state:ok", "CLUSTER", "INFO"))
	return server
}

// Like Azure's Enterprise policy, the endpoint greets as a single server and has no CLUSTER
// command. The master behind it refuses whatever crosses slots, also inside a script.
func TestShardedRedisBehindOneEndpoint(t *testing.T) {
	t.Parallel()
	server := soleMaster(t, func(rig.Ports) []string { return nil })
	testkit.Must(t, server.Do(t.Context(), "ACL", "SETUSER", "default", "-cluster").Err())
	s := start(t, "n1", "--redis", imitate(t, server, greetAs("7.4.0")))
	s.wantWorking()
	players := newIdentities(100)
	s.expect("accepted", players...)
	s.expect("rate_limited", players...)
	testkit.Must(t, s.post("/v1/missions/finish", `{"all": true}`, new(any)))
	s.expect("accepted", players...)
	testkit.Eventually(t, func() error {
		result := testkit.Run(t, "player", players[0], "--server", s.Address())
		if !strings.Contains(result.Stdout, "rate_limited") {
			return fmt.Errorf("the history lacks the refusal: %+v", result)
		}
		return nil
	})
	stats, err := server.Do(t.Context(), "INFO", "errorstats").Text()
	if err != nil || !strings.Contains(stats, "errorstat_CROSSSLOT:count=1\r") || strings.Contains(stats, "errorstat_ERR") {
		t.Errorf("only the trial at start may fail: %s%v", stats, err)
	}
	s.wantDoctor(0, "ok +redis")
}

func TestServersThatCannotWorkAreRefusedByName(t *testing.T) {
	t.Parallel()
	for cause, change := range map[string]rewrite{
		"version 6.2.14, and Shardwarden needs Redis 7": greetAs("6.2.14"),
		"does not declare, as Dragonfly does":           refuseUndeclaredKeys,
	} {
		wantRefusedStart(t, cause, "--redis", imitate(t, testkit.Redis(t), change))
	}
}

func TestTLSClusterThatAnnouncesIPAddresses(t *testing.T) {
	t.Parallel()
	cert, key := testkit.SelfSignedFor(t, "localhost")
	server := soleMaster(t, func(ports rig.Ports) []string {
		return []string{
			"--tls-port", strconv.Itoa(ports.Base + 2), "--tls-cluster", "yes", "--tls-auth-clients", "no",
			"--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", cert,
		}
	})
	url := "rediss://localhost:" + strconv.Itoa(server.Ports.Base+2)
	start(t, "n1", "--redis", url, "--redis-ca", cert).wantWorking()

	wantRefusedStart(t, "doesn't contain any IP SANs", "--redis", "rediss://"+server.Ports.Address(2), "--redis-ca", cert)
	otherCA, _ := testkit.SelfSignedFor(t, "localhost")
	wantRefusedStart(t, "unknown authority", "--redis", "rediss://"+server.Ports.Address(2)+"?addr="+strings.TrimPrefix(url, "rediss://"), "--redis-ca", otherCA)
}
