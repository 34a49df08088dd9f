package redisconn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/internal/store/keyspace"
	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

// Verify repeats the trials of [Open] on every master, since a failover or a change of
// settings can put another kind of server behind an open client.
func Verify(ctx context.Context, client redis.UniversalClient, prefix string) error {
	err := forEachMaster(ctx, client, func(ctx context.Context, master redis.UniversalClient) error {
		hello, err := greet(ctx, master)
		return cmp.Or(err, hello.checkVersion())
	})
	keys := keyspace.New(prefix)
	if err == nil {
		err = checkScripts(ctx, client, keys)
	}
	runner := luarun.Runner{Client: client}
	if err == nil && !runner.BySlot() {
		var crosses bool
		crosses, err = scriptsCrossSlots(ctx, client, keys)
		if err == nil && !crosses {
			err = errors.New("it has begun to refuse scripts across slots; restart the node, which will then split them")
		}
	}
	if err != nil {
		return errors.New(describe(err))
	}
	return nil
}

// EvictionPolicy returns "noeviction" if every master has that policy, and otherwise one of
// the other policies. It returns "" if a master does not tell, as under an ACL without INFO.
func EvictionPolicy(ctx context.Context, client redis.UniversalClient) string {
	policies := askMasters(ctx, client, func(ctx context.Context, master redis.UniversalClient) string {
		return infoField(master.Info(ctx, "memory").Val(), "maxmemory_policy")
	})
	worst := "noeviction"
	for _, policy := range policies {
		if policy != "noeviction" && policy != "" {
			return policy
		}
		if policy == "" {
			worst = ""
		}
	}
	return worst
}

// Persistence returns "aof", "snapshots" or "none", for the master that saves least. It returns
// "" if a master does not tell.
func Persistence(ctx context.Context, client redis.UniversalClient) string {
	kinds := askMasters(ctx, client, persistenceOf)
	for _, kind := range []string{"none", "", "snapshots"} {
		if slices.Contains(kinds, kind) {
			return kind
		}
	}
	return "aof"
}

func persistenceOf(ctx context.Context, master redis.UniversalClient) string {
	info := master.Info(ctx, "persistence").Val()
	switch infoField(info, "aof_enabled") {
	case "":
		return ""
	case "1":
		return "aof"
	}
	schedule, told := master.ConfigGet(ctx, "save").Val()["save"]
	saves := schedule != ""
	if !told { // hosted servers and the documented ACL forbid CONFIG
		saves = cmp.Or(infoField(info, "rdb_saves"), "0") != "0"
	}
	if saves {
		return "snapshots"
	}
	return "none"
}

// askMasters returns each master's answer, or only "" if the masters are not known.
func askMasters(ctx context.Context, client redis.UniversalClient, ask func(context.Context, redis.UniversalClient) string) (answers []string) {
	var mu sync.Mutex
	err := forEachMaster(ctx, client, func(ctx context.Context, master redis.UniversalClient) error {
		answer := ask(ctx, master)
		mu.Lock()
		defer mu.Unlock()
		answers = append(answers, answer)
		return nil
	})
	if err != nil {
		return []string{""}
	}
	return answers
}
