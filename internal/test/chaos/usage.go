package chaos

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// settleLimit is how long memory and disk get to come down after the last fault.
	settleLimit = 20 * time.Second
	gaugePoll   = 250 * time.Millisecond
)

// A gauge measures something that must come back down to where it was, plus an allowance.
type gauge struct {
	kind              history.Resource
	name              string
	read              func(context.Context) (int64, error)
	before, allowance int64
	// growth, if set, is the room for what the run has added for good.
	growth func() int64
}

// measureBaseline reads the gauges before the workload starts. The allowances cover pools
// and caches that fill under load, and clients that have all moved to one node.
func (w *workload) measureBaseline(ctx context.Context) error {
	perContest := func(bytes int64) func() int64 {
		return func() int64 { return bytes * w.contestOperations.Load() / operationsPerContest }
	}
	for _, n := range w.nodes {
		metric := func(what, name string, allowance int64, growth func() int64) gauge {
			read := func(ctx context.Context) (int64, error) { return n.sumOfMetric(ctx, name) }
			return gauge{kind: history.Memory, name: what + " of " + n.ID, read: read, allowance: allowance, growth: growth}
		}
		w.gauges = append(w.gauges,
			metric("heap bytes", "go_memstats_heap_alloc_bytes", 16*mib, perContest(8*kib)),
			metric("goroutines", "go_goroutines", 150, nil),
			gauge{kind: history.Disk, name: "bytes in the folder of " + n.ID, read: n.folderSize, allowance: mib, growth: perContest(kib)},
			gauge{kind: history.Disk, name: "extra snapshots of " + n.ID, read: n.countExtraSnapshots},
		)
		if runtime.GOOS == "linux" {
			w.gauges = append(w.gauges,
				metric("resident bytes", "process_resident_memory_bytes", 64*mib, perContest(16*kib)),
				metric("open files", "process_open_fds", 100, nil),
			)
		}
	}
	w.gauges = append(w.gauges,
		gauge{
			kind: history.Memory, name: "bytes in Redis", allowance: 4 * mib,
			read: func(ctx context.Context) (int64, error) { return usedMemory(ctx, w.master()) },
			// Players, stays and requests are remembered for longer than a run lasts.
			growth: func() int64 { return kib * w.serial.Load() },
		},
		gauge{
			kind: history.Memory, name: "keys in Redis that never expire",
			read: func(ctx context.Context) (int64, error) { return countLastingKeys(ctx, w.master()) },
		},
	)
	for i := range w.gauges {
		g := &w.gauges[i]
		err := rig.Until(ctx, func() (err error) {
			g.before, err = g.read(ctx)
			return err
		})
		if err != nil {
			return fmt.Errorf("could not measure the %s: %w", g.name, err)
		}
	}
	return nil
}

// recordUsage waits for every gauge to come back down, once the workload has stopped.
func (w *workload) recordUsage(ctx context.Context) {
	httpClient.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, settleLimit)
	defer cancel()
	var waiting sync.WaitGroup
	for _, g := range w.gauges {
		waiting.Go(func() { record(w.recorder, &w.history.Usages, w.awaitFall(ctx, g)) })
	}
	waiting.Wait()
}

// awaitFall reads the gauge until it is low enough, or ctx ends.
func (w *workload) awaitFall(ctx context.Context, g gauge) history.Usage {
	start := w.now()
	usage := history.Usage{Resource: g.kind, Name: g.name, Before: g.before, Allowance: g.allowance, Failure: "it was never read"}
	if g.growth != nil {
		usage.Allowance += g.growth()
	}
	measured := false
	for {
		value, err := g.read(ctx)
		if err == nil {
			measured = true
			usage.After = value
			usage.Failure = ""
		} else if !measured {
			usage.Failure = err.Error()
		}
		if usage.CameDown() || !sleep(ctx, gaugePoll) {
			usage.Span = w.since(start)
			return usage
		}
	}
}

// sumOfMetric adds up the series whose name and labels start with prefix. It fails if there is none.
func (n *node) sumOfMetric(ctx context.Context, prefix string) (sum int64, _ error) {
	ctx, cancel := context.WithTimeout(ctx, httpClient.Timeout)
	defer cancel()
	page, err := n.Credentials.Do(ctx, http.MethodGet, n.Address(), "/metrics", nil)
	if err != nil {
		return 0, err
	}
	series := regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(prefix)+`\b.* (\S+)$`).FindAllSubmatch(page, -1)
	if len(series) == 0 {
		return 0, fmt.Errorf("%s has no metric %s", n.ID, prefix)
	}
	for _, match := range series {
		value, err := strconv.ParseFloat(string(match[1]), 64)
		if err != nil {
			return 0, err
		}
		sum += int64(value)
	}
	return sum, nil
}

func (n *node) folderSize(context.Context) (size int64, _ error) {
	// This fails if the node deletes a file meanwhile, and is then read again.
	err := filepath.WalkDir(n.DataDir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += info.Size()
		}
		return err
	})
	return size, err
}

// countExtraSnapshots counts those beyond the two that a node keeps, finished or not.
func (n *node) countExtraSnapshots(context.Context) (int64, error) {
	entries, err := os.ReadDir(filepath.Join(n.DataDir, "snapshots"))
	return int64(max(0, len(entries)-2)), err
}

func usedMemory(ctx context.Context, server *rig.Redis) (used int64, _ error) {
	err := scanInfo(ctx, server, "memory", "used_memory:", "%d", &used)
	return used, err
}

func countLastingKeys(ctx context.Context, server *rig.Redis) (int64, error) {
	var keys, expiring int64
	err := scanInfo(ctx, server, "keyspace", "db0:", "keys=%d,expires=%d", &keys, &expiring)
	return keys - expiring, err
}

// scanInfo reads what follows a label in a section of INFO.
func scanInfo(ctx context.Context, server *rig.Redis, section, label, format string, values ...any) error {
	text, err := server.Do(ctx, "INFO", section).Text()
	_, rest, found := strings.Cut(text, label)
	if !found {
		return errors.Join(fmt.Errorf("INFO %s has no %s", section, label), err)
	}
	_, err = fmt.Sscanf(rest, format, values...)
	return err
}

// sizeOfKeys returns the memory that the keys take which match a pattern.
func sizeOfKeys(ctx context.Context, server *rig.Redis, pattern string) (int64, error) {
	const script = `#!lua flags=no-writes
local size = 0
for _, key in ipairs(redis.call('KEYS', ARGV[1])) do
  size = size + (redis.call('MEMORY', 'USAGE', key) or 0)
end
return size`
	return server.Do(ctx, "EVAL", script, 0, pattern).Int64()
}
