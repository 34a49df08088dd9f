package cluster

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/cluster/internal/wait"
)

const probeInterval = time.Second

// Problems is what a running node has found wrong with itself. Each field is a sentence
// for an operator, or empty.
type Problems struct {
	// Diverged means that a quorum of voters agrees on another state than this node's. It
	// lasts until the node stops.
	Diverged string `json:"diverged,omitempty"`
	// Disputed means that another node's state differs, and no quorum says whose is right.
	Disputed string `json:"disputed,omitempty"`
	// Disk means that the data folder takes no writes.
	Disk string `json:"disk,omitempty"`
	// Behind means that a node within reach has entries that this one is not getting.
	Behind string `json:"behind,omitempty"`
}

// Unready returns the worst problem that should keep new work from the node, or "". A
// dispute does not: both sides of it would turn unready.
func (p Problems) Unready() string { return cmp.Or(p.Diverged, p.Disk, p.Behind) }

// findings holds the results of the periodic checks. Its Disk is the probe's alone.
type findings struct {
	mu     sync.Mutex
	latest Problems
}

func (f *findings) get() Problems {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.latest
}

func (f *findings) update(change func(*Problems)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.latest)
}

// Problems returns what is wrong with this node. It asks no other node.
func (n *Node) Problems() Problems {
	problems := n.findings.get()
	if r := n.raft.Load(); r != nil {
		problems.Disk = cmp.Or(n.describeDisk(r.DiskError()), n.describeDisk(n.folder.Snapshots.Failure()), problems.Disk)
	}
	return problems
}

func (n *Node) diverged() bool { return n.findings.get().Diverged != "" }

// describeDisk returns "" for nil.
func (n *Node) describeDisk(failure error) string {
	if failure == nil {
		return ""
	}
	return fmt.Sprintf("node %s cannot write to the disk of data folder %s: %v", n.self.ID, n.folder.Dir, failure)
}

func (n *Node) probeDisk() {
	for wait.Sleep(n.ctx, probeInterval) {
		problem := n.describeDisk(n.folder.Probe())
		n.findings.update(func(p *Problems) { p.Disk = problem })
	}
}
