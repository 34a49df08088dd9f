package redisconn

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func TestBadConfigIsRefusedWithoutQuotingIt(t *testing.T) {
	notPEM := filepath.Join(t.TempDir(), "file")
	testkit.Must(t, os.WriteFile(notPEM, []byte("secret"), 0o600))
	for config, cause := range map[Config]string{
		{URL: "secret@host:1"}:                                    "must look like",
		{URL: "http://:secret@host"}:                              "must look like",
		{URL: "redis:secret@host"}:                                "must look like",
		{URL: "redis://"}:                                         "must look like",
		{URL: "redis://:secret"}:                                  "must look like",
		{URL: "redis://:secret%@host"}:                            "must look like",
		{URL: "redis://user:12#secret@host"}:                      "must look like",
		{URL: "redis://user:12/secret@host"}:                      "must look like",
		{URL: "redis://host?sentinel_password=secret;"}:           "must look like",
		{URL: "redis://user:12?secret@host"}:                      "unknown option",
		{URL: "redis://host?addr=secret@other:1"}:                 "host:port",
		{URL: "redis://host?addr=other"}:                          "host:port",
		{URL: "redis://host?addr=other:port"}:                     "host:port",
		{URL: "redis://host:65536"}:                               "must look like",
		{URL: "redis://host/secret"}:                              "database number",
		{URL: "redis://host/-1"}:                                  "database number",
		{URL: "redis://host", CAFile: notPEM}:                     "rediss://",
		{URL: "rediss://host", CAFile: notPEM}:                    "no PEM certificate",
		{URL: "rediss://host", CAFile: notPEM + "s"}:              "no such file",
		{URL: "rediss://host", CertFile: notPEM, KeyFile: notPEM}: "client certificate",
	} {
		if _, err := clientOptions(config); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v gives %v", config, err)
		}
	}
}

func TestURLWithEveryPart(t *testing.T) {
	options, err := clientOptions(Config{URL: "rediss://user:p%40ss@a/2?addr=b:1&addr=[::1]:2&master_name=m&sentinel_username=su&sentinel_password=sp"})
	testkit.Must(t, err)
	got := append([]string{options.Username, options.Password, strconv.Itoa(options.DB), options.MasterName, options.SentinelUsername, options.SentinelPassword}, options.Addrs...)
	if !slices.Equal(got, []string{"user", "p@ss", "2", "m", "su", "sp", "a:6379", "b:1", "[::1]:2"}) || options.TLSConfig == nil {
		t.Errorf("got %q and TLS %v", got, options.TLSConfig)
	}
}

func TestURLWithoutScheme(t *testing.T) {
	options, err := clientOptions(Config{URL: "redis:6380"})
	testkit.Must(t, err)
	if !slices.Equal(options.Addrs, []string{"redis:6380"}) || options.TLSConfig != nil {
		t.Errorf("got %q and TLS %v", options.Addrs, options.TLSConfig)
	}
}

func TestPasswordIsRemovedFromServerErrors(t *testing.T) {
	server := testkit.Redis(t, "--rename-command", "HELLO", "", "--rename-command", "AUTH", "")
	_, err := Open(t.Context(), Config{URL: server.URL(), Password: "secret", Timeout: time.Minute})
	if err == nil || !strings.Contains(err.Error(), "unknown command") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}

func TestInspectionAndDeletePrefixCoverEveryMaster(t *testing.T) {
	cluster, ctx := testkit.RedisCluster(t), t.Context()
	client, err := Open(ctx, Config{URL: cluster.URL() + "?addr=" + cluster.Masters[1].Address(), Timeout: time.Minute})
	testkit.Must(t, err)
	defer func() { _ = client.Close() }()
	for _, wanted := range []string{"noeviction", "volatile-ttl"} {
		testkit.Must(t, cluster.Masters[2].Do(ctx, "CONFIG", "SET", "maxmemory-policy", wanted).Err())
		if policy := EvictionPolicy(ctx, client); policy != wanted {
			t.Errorf("%s is read as %q", wanted, policy)
		}
	}

	for _, master := range cluster.Masters[:2] {
		testkit.Must(t, master.Do(ctx, "CONFIG", "SET", "save", "3600 1").Err())
	}
	if kind := Persistence(ctx, client); kind != "none" {
		t.Errorf("one master saves nothing, but persistence is %q", kind)
	}

	writes := client.Pipeline()
	writes.Set(ctx, "ab:1", 1, 0)
	for i := range 3500 {
		writes.Set(ctx, "a:"+strconv.Itoa(i), 1, 0)
	}
	_, err = writes.Exec(ctx)
	testkit.Must(t, err)
	testkit.Must(t, DeletePrefix(ctx, client, "a"))
	if left, err := client.DBSize(ctx).Result(); left != 1 || err != nil {
		t.Errorf("%d keys are left, %v", left, err)
	}
}

func TestANameThatDoesNotResolveIsTemporary(t *testing.T) {
	resolver := net.DefaultResolver
	defer func() { net.DefaultResolver = resolver }()
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("there is no name server")
	}}
	_, err := Open(t.Context(), Config{URL: "redis://redis.test"})
	if !IsTemporary(err) || !strings.Contains(err.Error(), "lookup redis.test") {
		t.Errorf("got %v", err)
	}
}

func TestAClusterWithoutSlotsIsTemporary(t *testing.T) {
	server := testkit.Redis(t, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(testkit.Ports(t).Base))
	for _, url := range []string{server.URL(), server.URL() + "?addr=" + server.Address()} {
		_, err := Open(t.Context(), Config{URL: url, Timeout: time.Minute})
		if !IsTemporary(err) || !strings.Contains(err.Error(), noSlots) {
			t.Errorf("%s got %v", url, err)
		}
	}
}

func TestAFullRedisOpens(t *testing.T) {
	client := open(t, testkit.Redis(t, "--maxmemory", "1").URL(), time.Minute)
	testkit.Must(t, Verify(t.Context(), client, ""))
}

func TestPersistence(t *testing.T) {
	server := testkit.Redis(t)
	client := open(t, server.URL(), time.Minute)
	for _, step := range []struct {
		command []any
		wanted  string
	}{
		{[]any{"PING"}, "none"},
		{[]any{"CONFIG", "SET", "save", "3600 1"}, "snapshots"},
		{[]any{"ACL", "SETUSER", "default", "-config|get"}, "none"},
		{[]any{"BGSAVE"}, "snapshots"},
		{[]any{"CONFIG", "SET", "appendonly", "yes"}, "aof"},
		{[]any{"ACL", "SETUSER", "default", "-info"}, ""},
	} {
		testkit.Must(t, server.Do(t.Context(), step.command...).Err())
		if kind := Persistence(t.Context(), client); kind != step.wanted {
			t.Errorf("after %v it is %q, not %q", step.command, kind, step.wanted)
		}
	}
}
