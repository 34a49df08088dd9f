package luarun

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// keysPerScan is about how many keys Redis looks at for one page.
const keysPerScan = 1000

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`)

// Scan returns a page of the keys that have a prefix, and then match a pattern. It visits one
// master after the other. The first cursor is empty, and so is the one after the last page.
// A cursor that names no master starts over. A key may come twice, and one that moves to
// another master meanwhile may be missed.
func (r *Runner) Scan(ctx context.Context, prefix, pattern, cursor string) (keys []string, next string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	masters, err := r.mastersByAddress(ctx)
	if err != nil {
		return nil, "", err
	}
	addresses := slices.Sorted(maps.Keys(masters))
	number, address, _ := strings.Cut(cursor, "@")
	position, err := strconv.ParseUint(number, 10, 64)
	current := slices.Index(addresses, address)
	if err != nil || current < 0 {
		position = 0
		current = 0
	}
	keys, position, err = masters[addresses[current]].Scan(ctx, position, globEscaper.Replace(prefix)+pattern, keysPerScan).Result()
	if position == 0 {
		current++
	}
	if err != nil || current == len(addresses) {
		return keys, "", err
	}
	return keys, strconv.FormatUint(position, 10) + "@" + addresses[current], nil
}

// mastersByAddress has one entry, with no address, unless the client is for Redis Cluster.
func (r *Runner) mastersByAddress(ctx context.Context) (map[string]scanner, error) {
	cluster := r.Cluster()
	if cluster == nil {
		return map[string]scanner{"": r.Client}, nil
	}
	var mu sync.Mutex
	masters := map[string]scanner{}
	err := cluster.ForEachMaster(ctx, func(_ context.Context, master *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		masters[master.Options().Addr] = master
		return nil
	})
	if err == nil && len(masters) == 0 {
		return nil, ErrDown
	}
	return masters, err
}

type scanner interface {
	Scan(ctx context.Context, cursor uint64, match string, count int64) *redis.ScanCmd
}
