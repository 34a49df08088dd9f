package redisconn

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/internal/store/keyspace"
)

const oldestVersion = 7

// A greeting is what a server says of itself. Fields that it does not tell are empty.
type greeting struct{ version, mode, role string }

// ownerKey names the cluster that owns the prefix. A node cannot start without it, so trying
// things in its slot asks for no further master of a Redis Cluster.
func ownerKey(keys *keyspace.Keyspace) string { return keys.Root + "cluster" }

// greetOwner greets the server that has the ownerKey.
func greetOwner(ctx context.Context, client redis.UniversalClient, keys *keyspace.Keyspace) (greeting, error) {
	cluster, ok := client.(*redis.ClusterClient)
	if !ok {
		return greet(ctx, client)
	}
	master, err := cluster.MasterForKey(ctx, ownerKey(keys))
	if err != nil {
		return greeting{}, err
	}
	hello, err := greet(ctx, master)
	hello.mode = "cluster"
	return hello, err
}

// greet tries HELLO first, since an ACL can forbid INFO but not HELLO.
func greet(ctx context.Context, server redis.UniversalClient) (greeting, error) {
	reply, err := server.Do(ctx, "HELLO", 2).Slice()
	if isRefusal(err) {
		info, _ := server.Info(ctx, "server").Result() // the ping reports what matters
		return greeting{version: infoField(info, "redis_version")}, server.Ping(ctx).Err()
	}
	fields := map[string]string{}
	for pair := range slices.Chunk(reply, 2) {
		fields[fmt.Sprint(pair[0])] = fmt.Sprint(pair[len(pair)-1])
	}
	return greeting{version: fields["version"], mode: fields["mode"], role: fields["role"]}, err
}

func (g greeting) checkVersion() error {
	first, _, _ := strings.Cut(g.version, ".")
	major, err := strconv.Atoi(first)
	if err == nil && major < oldestVersion {
		return fmt.Errorf("it is version %s, and Shardwarden needs Redis %d or later, or Valkey", g.version, oldestVersion)
	}
	return nil
}

// checkScripts tries what the stores' scripts do. It writes nothing, so it passes on a full Redis.
func checkScripts(ctx context.Context, client redis.UniversalClient, keys *keyspace.Keyspace) error {
	declared := ownerKey(keys)
	undeclared := keys.Root + "probe:{" + declared + "}" // in the same slot
	for _, trial := range []struct{ script, problem string }{
		{"return redis.call('EXISTS', KEYS[1])", "it does not let this user run scripts on keys that start with " + keys.Root},
		{
			"return redis.call('EXISTS', ARGV[1])",
			"it refuses keys that a script does not declare, as Dragonfly does, and Shardwarden's scripts build key names; use Redis or Valkey",
		},
		{"#!lua flags=no-writes\nreturn 1", "it does not know the script flags of Redis 7"},
	} {
		err := client.Eval(ctx, trial.script, []string{declared}, undeclared).Err()
		if isRefusal(err) {
			return fmt.Errorf("%s (%s)", trial.problem, describe(err))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// scriptsCrossSlots reports whether one script may use all buckets. A sharded Redis behind one
// endpoint greets like a single server, but refuses that.
func scriptsCrossSlots(ctx context.Context, client redis.UniversalClient, keys *keyspace.Keyspace) (bool, error) {
	err := client.Eval(ctx, "return redis.call('EXISTS', unpack(KEYS))", keys.Players[:]).Err()
	if isRefusal(err) {
		return false, nil
	}
	return err == nil, err
}

// infoField returns a field of a reply to INFO, or "".
func infoField(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}
