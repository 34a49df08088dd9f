package operations

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// A damage corrupts the data folder of a stopped node.
type damage func(*testing.T, *rig.Node)

// rewrite changes every file that matches pattern.
func rewrite(pattern string, change func([]byte) []byte) damage {
	return eachPath(pattern, func(path string) error {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, change(content), 0o600)
	})
}

func eachPath(pattern string, change func(string) error) damage {
	return func(t *testing.T, node *rig.Node) {
		paths, err := filepath.Glob(filepath.Join(node.DataDir, pattern))
		if len(paths) == 0 {
			t.Fatalf("nothing matches %s: %v", pattern, err)
		}
		for _, path := range paths {
			must(t, change(path))
		}
	}
}

func replace(pattern, old, replacement string) damage {
	return rewrite(pattern, func(content []byte) []byte { return bytes.ReplaceAll(content, []byte(old), []byte(replacement)) })
}

// rewriteCommand changes the log's first command, or its last.
func rewriteCommand(last bool, change func(*raft.Log)) damage {
	return func(t *testing.T, node *rig.Node) {
		log, err := raftboltdb.NewBoltStore(filepath.Join(node.DataDir, "raft.db"))
		must(t, err)
		defer func() { must(t, log.Close()) }()
		index, err := log.FirstIndex()
		must(t, err)
		var chosen raft.Log
		for ; ; index++ {
			var entry raft.Log
			if log.GetLog(index, &entry) != nil {
				break
			}
			if entry.Type == raft.LogCommand && (last || chosen.Index == 0) {
				chosen = entry
			}
		}
		change(&chosen)
		must(t, log.StoreLog(&chosen))
	}
}

func flipMiddle(content []byte) []byte {
	content[len(content)/2] ^= 1
	return content
}

// toNewerFormat sets a command's format byte to 200, and corrects both its checksums.
func toNewerFormat(entry *raft.Log) {
	data := entry.Data[:len(entry.Data)-4]
	data[0] = 200
	setCommand(entry, data)
}

func TestADamagedDataFolderIsRefusedInOneLine(t *testing.T) {
	t.Parallel()
	original := testkit.Node(t, "n1", compacting...)
	compact(t, original, 1)
	refused(t, with(testkit.NewNode(t, "n1").Args, "--data", original.DataDir), original.DataDir, "locked")
	testkit.Stop(t, original)
	// The second run takes no snapshot, so its entries stay in the log.
	original.Args = with(original.Args, "--snapshot-after", "1000", "--log-level", "info")
	up(t, original)
	register(t, original, 100)
	testkit.Stop(t, original)
	refused(t, with(original.Args, "--id", "n2"), original.DataDir, "belongs to node n1, not to n2")

	const snapshot, meta = "snapshots/*/state.bin", "snapshots/*/meta.json"
	garbage := func(content []byte) []byte { return bytes.Repeat([]byte("?"), len(content)) }
	cut := func(size int) func([]byte) []byte { return func(content []byte) []byte { return content[:size] } }
	flipData := func(entry *raft.Log) { flipMiddle(entry.Data) }
	for name, test := range map[string]struct {
		damage damage
		says   string
	}{
		"log of garbage":             {rewrite("raft.db", garbage), "damaged (raft.db"},
		"log of garbage after head":  {rewrite("raft.db", func(c []byte) []byte { return append(c[:8192:8192], garbage(c[8192:])...) }), "damaged"},
		"log cut inside its head":    {rewrite("raft.db", cut(100)), "damaged"},
		"log cut after its head":     {rewrite("raft.db", cut(8192)), "damaged"},
		"log cut among its pages":    {rewrite("raft.db", cut(16384)), "damaged"},
		"log emptied":                {rewrite("raft.db", cut(0)), "raft.db is missing or empty"},
		"log missing":                {eachPath("raft.db", os.Remove), "raft.db is missing or empty"},
		"entry altered":              {rewriteCommand(true, flipData), "checksum"},
		"entry in snapshot altered":  {rewriteCommand(false, flipData), "checksum"},
		"entry of another type":      {rewriteCommand(true, func(entry *raft.Log) { entry.Type = raft.LogNoop }), "checksum"},
		"entry of another term":      {rewriteCommand(true, func(entry *raft.Log) { entry.Term++ }), "checksum"},
		"entry of a newer format":    {rewriteCommand(true, toNewerFormat), "newer version"},
		"snapshot altered":           {rewrite(snapshot, flipMiddle), "damaged (snapshot"},
		"snapshot cut":               {rewrite(snapshot, cut(10)), "damaged (snapshot"},
		"snapshot's meta of garbage": {rewrite(meta, garbage), "meta.json"},
		"snapshot's index altered":   {replace(meta, `"Index":`, `"Index":1`), "meta.json"},
		"identity altered":           {replace("node.json", `"cluster_id": "`, `"cluster_id": "x`), "node.json: its checksum is wrong"},
		"snapshots missing":          {eachPath("snapshots", os.RemoveAll), "damaged (log entry 1"},
		"identity missing":           {eachPath("node.json", os.Remove), "node.json is missing"},
		"identity of garbage":        {rewrite("node.json", garbage), "damaged (node.json"},
		"identity incomplete":        {replace("node.json", "instance", "x"), `unknown field "x"`},
		"identity of a newer format": {replace("node.json", `"format": 1`, `"format": 200`), "newer version"},
		"a file": {func(t *testing.T, node *rig.Node) {
			wipe(t, node)
			write(t, node.DataDir, nil)
		}, "not a directory"},
	} {
		t.Run(name, func(t *testing.T) {
			node := copyOf(t, original)
			test.damage(t, node)
			refused(t, node.Args, node.DataDir, test.says)
		})
	}

	t.Run("recovered, and its snapshot missing", func(t *testing.T) {
		node := copyOf(t, original)
		succeeds(t, "cluster", "recover", "--data", node.DataDir)
		eachPath("snapshots", os.RemoveAll)(t, node)
		refused(t, node.Args, "damaged", "snapshot")
	})
}
