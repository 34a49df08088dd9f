package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

// verdictLimit is how long a node with a damaged file may stay unready without saying why.
const verdictLimit = 20 * time.Second

// damageFile kills a node, damages one of its files, and starts it again. Unless the
// damage was harmless, it then repairs the node as docs/operations.md says.
func damageFile(ctx context.Context, f *activeFault) error {
	victim := f.target
	f.kill(victim)
	what, err := f.damage(victim.DataDir)
	if err != nil {
		return err
	}
	if err := victim.Start(); err != nil {
		return err
	}
	damage := history.Damage{Node: victim.ID, What: what}
	f.observeStart(ctx, victim, &damage)
	if damage.Outcome == history.Started {
		damage.Diverged, err = f.hasDiverged(ctx, victim)
	}
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	damage.Span = f.since(f.Start)
	record(f.recorder, &f.history.Damages, damage)
	f.describe("%s, %s: %s", f.withRole(victim), what, damage.Outcome)
	if damage.Outcome == history.Started && !damage.Diverged {
		return nil
	}
	victim.Kill()
	moved := victim.DataDir + "-damaged"
	return errors.Join(os.RemoveAll(moved), os.Rename(victim.DataDir, moved), victim.Start())
}

// damage changes one file of a data folder, and says how.
func (f *activeFault) damage(dir string) (what string, _ error) {
	name := []string{"node.json", "raft.db", "meta.json", "state.bin"}[f.random.IntN(4)]
	way := f.random.IntN(5)
	path := filepath.Join(dir, name)
	if name == "meta.json" || name == "state.bin" {
		path = newestFile(filepath.Join(dir, "snapshots", "*[0-9]", name))
	}
	if path == "" { // there is no snapshot yet
		name = "raft.db"
		path = filepath.Join(dir, name)
	}
	content, err := os.ReadFile(path) //nolint:gosec // the run's own folder
	if err != nil {
		return "", err
	}
	switch {
	case way == 0:
		return name + " deleted", os.Remove(path)
	case way == 1:
		what = " cut in half"
		content = content[:len(content)/2]
	case strings.HasSuffix(name, ".json"):
		// A changed digit leaves the JSON valid.
		at := f.pickByte(content, func(b byte) bool { return '0' <= b && b <= '9' })
		what = fmt.Sprintf(" with another digit at %d", at)
		content[at] ^= 1
	default:
		// Much of raft.db is zeros that nothing reads.
		at := f.pickByte(content, func(b byte) bool { return b != 0 })
		what = fmt.Sprintf(" with a flipped bit at %d", at)
		content[at] ^= 1 << f.random.IntN(8)
	}
	return name + what, os.WriteFile(path, content, 0o600) //nolint:gosec // as above
}

func (f *activeFault) pickByte(content []byte, matches func(byte) bool) int {
	var places []int
	for i, b := range content {
		if matches(b) {
			places = append(places, i)
		}
	}
	return places[f.random.IntN(len(places))]
}

// newestFile returns "" if no file matches.
func newestFile(pattern string) (newest string) {
	paths, _ := filepath.Glob(pattern) // fails only for a bad pattern
	var newestTime time.Time
	for _, path := range paths {
		info, err := os.Stat(path)
		if err == nil && info.ModTime().After(newestTime) {
			newest = path
			newestTime = info.ModTime()
		}
	}
	return newest
}

// observeStart waits until the node exits, is ready, or says that its folder keeps it unready.
func (f *activeFault) observeStart(ctx context.Context, n *node, damage *history.Damage) {
	waiting, cancel := context.WithTimeout(ctx, verdictLimit)
	defer cancel()
	_ = rig.Until(waiting, func() error { // the judge reports a node that never says why
		if !n.Running() {
			damage.Outcome = history.Exited
			damage.ExitCode, _ = n.Wait(ctx) // fails only with ctx
			log := strings.TrimSpace(n.Log())
			damage.Says = log[strings.LastIndex(log, "\n")+1:]
			return nil
		}
		err := n.checkReady(ctx)
		if err == nil {
			damage.Outcome = history.Started
			return nil
		}
		damage.Outcome = history.Unready
		damage.Says = err.Error()
		if damage.NamesTheFolder() {
			return nil
		}
		return err
	})
}

// hasDiverged compares the node's state hash with another's, at the same log entry.
func (f *activeFault) hasDiverged(ctx context.Context, n *node) (diverged bool, _ error) {
	err := rig.Until(ctx, func() error {
		replicas, err := askEach([]*node{n, pick(f.except(n))}, func(asked *node) (history.Replica, error) {
			found, err := asked.diagnose(ctx)
			return replicaOf(found), err
		})
		if err != nil {
			return err
		}
		if replicas[0].Index != replicas[1].Index {
			return fmt.Errorf("%s is at entry %d, and %s at %d", n.ID, replicas[0].Index, replicas[1].Node, replicas[1].Index)
		}
		diverged = replicas[0].Hash != replicas[1].Hash
		return nil
	})
	return diverged, err
}
