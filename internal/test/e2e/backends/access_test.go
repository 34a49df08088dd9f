package backends

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func TestRedisPassword(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t, "--requirepass", secret+"@/#")
	url := "redis://:" + secret + "%40%2F%23@" + server.Address()
	for name, args := range map[string][]string{
		"url":           {"--redis", url + "/3"},
		"url-file":      {"--redis-file", writeFile(t, url+"\r\n")},
		"password-file": {"--redis", server.URL(), "--redis-password-file", writeFile(t, secret+"@/#\n")},
	} {
		s := start(t, name, append(args, "--redis-prefix", name)...)
		s.wantWorking()
		s.wantSecretHidden()
	}
	wantRefusedStart(t, "NOAUTH", "--redis", server.URL())
	wantRefusedStart(t, "WRONGPASS", "--log-level", "debug", "--redis", "redis://:"+secret+"@"+server.Address())
	wantRefusedStart(t, "WRONGPASS", "--redis", server.URL(), "--redis-password-file", writeFile(t, secret))
	wantRefusedStart(t, "percent-encoded", "--redis-file", writeFile(t, "redis://:"+secret+"@/#@"+server.Address()))
}

// documentedACL returns the command in the docs that makes the user.
func documentedACL(t *testing.T) (command []any) {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(testkit.Root(), "docs", "redis-and-nats.md"))
	testkit.Must(t, err)
	for _, word := range strings.Fields(regexp.MustCompile(`(?m)^ACL SETUSER .*$`).FindString(string(page))) {
		command = append(command, strings.Replace(word, "PASSWORD", secret, 1))
	}
	return command
}

func TestDocumentedACLIsEnough(t *testing.T) {
	t.Parallel()
	for name, servers := range map[string]func(*testing.T) ([]*rig.Redis, string){
		"standalone": func(t *testing.T) ([]*rig.Redis, string) {
			server := testkit.Redis(t)
			return []*rig.Redis{server}, server.URL()
		},
		"cluster": func(t *testing.T) ([]*rig.Redis, string) {
			cluster := testkit.RedisCluster(t)
			return cluster.Masters, cluster.URL()
		},
		"sentinel": func(t *testing.T) ([]*rig.Redis, string) {
			sentinel := testkit.Sentinel(t)
			testkit.Must(t, sentinel.Watcher.Do(t.Context(), "ACL", "SETUSER", "watcher", "on", ">"+secret+"2", "+@all", "&*").Err())
			testkit.Must(t, sentinel.Watcher.Do(t.Context(), "ACL", "SETUSER", "default", "off").Err())
			return []*rig.Redis{sentinel.Master}, sentinel.URL() + "&sentinel_username=watcher&sentinel_password=" + secret + "2"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			masters, url := servers(t)
			for _, master := range masters {
				testkit.Must(t, master.Do(t.Context(), documentedACL(t)...).Err())
			}
			s := start(t, "n1", "--redis", strings.Replace(url, "//", "//shardwarden:"+secret+"@", 1))
			s.wantWorking()
			testkit.Must(t, s.post("/v1/missions/finish", `{"all": true}`, new(any)))
			testkit.Must(t, s.checkField("/v1/node/diagnose", "{}", "eviction_policy", "noeviction"))
			s.wantSecretHidden()
			for _, master := range masters {
				clients, _ := master.Do(t.Context(), "CLIENT", "LIST").Text()
				denied, err := master.Do(t.Context(), "ACL", "LOG").Slice()
				if err != nil || len(denied) > 0 || !strings.Contains(clients, "user=shardwarden") {
					t.Errorf("Redis denied %v (%v) to these clients:\n%s", denied, err, clients)
				}
			}
		})
	}
}

func TestACLWithSelectAndWithoutInfo(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t)
	testkit.Must(t, server.Do(t.Context(), append(documentedACL(t), "+select", "-info")...).Err())
	start(t, "n1", "--redis", "redis://shardwarden:"+secret+"@"+server.Address()+"/3").wantWorking()
	wantRefusedStart(t, "run scripts on keys that start with other:", "--redis", "redis://shardwarden:"+secret+"@"+server.Address(), "--redis-prefix", "other")
}

func TestRedisTLSWithClientCertificate(t *testing.T) {
	t.Parallel()
	testkit.NeedRedis(t)
	serverCert, serverKey := testkit.SelfSigned(t)
	clientCert, clientKey := testkit.SelfSigned(t)
	server, err := rig.NewRedis(t.TempDir(), "--tls-cert-file", serverCert, "--tls-key-file", serverKey, "--tls-ca-cert-file", clientCert)
	testkit.Must(t, err)
	t.Cleanup(server.Close)
	server.Args = append(server.Args, "--port", "0", "--tls-port", strconv.Itoa(server.Ports.Base))
	testkit.Must(t, server.Up(testkit.Context(t)))

	url := "rediss://" + server.Address()
	s := start(t, "n1", "--redis", url, "--redis-ca", serverCert, "--redis-cert", clientCert, "--redis-cert-key", clientKey)
	s.wantWorking()
	server.Kill()
	testkit.Must(t, server.Up(testkit.Context(t)))
	s.wantWorking()

	wantRefusedStart(t, "unknown authority", "--redis", url, "--redis-ca", clientCert)
	wantRefusedStart(t, "certificate required", "--redis", url, "--redis-ca", serverCert)
	wantRefusedStart(t, "it speaks TLS", "--redis", server.URL())
	wantRefusedStart(t, "it does not speak TLS", "--redis", "rediss://"+testkit.Redis(t).Address(), "--store-timeout", "1s")
}
