package cluster

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// stallTimeouts is how many election timeouts one write may take.
	stallTimeouts = 10
	rewritePause  = 100 * time.Millisecond
)

// disk is Raft's log and stable store. A write that fails is repeated until it
// works, since Raft would panic; so a full disk is a stalled disk, and the node
// goes on answering checks through both.
type disk struct {
	node    *Node
	writing sync.Mutex
	// stallsAt is set while a write is under way.
	stallsAt atomic.Pointer[time.Time]
	// snapshotIndex is that of the last snapshot that was restored or installed.
	snapshotIndex atomic.Uint64
	// started is set by the first write, which Raft's constructor makes.
	started atomic.Bool
}

func (d *disk) stalled() bool {
	at := d.stallsAt.Load()
	return at != nil && time.Now().After(*at)
}

// write fails only when the node stops.
func (d *disk) write(attempt func() error) error {
	d.writing.Lock()
	defer d.writing.Unlock()
	n := d.node
	d.stallsAt.Store(new(time.Now().Add(stallTimeouts * n.config.ElectionTimeout)))
	defer d.stallsAt.Store(nil)
	err := attempt()
	if err != nil {
		n.log.Error("cannot write to the data folder; checks go on, and the other nodes take over", "folder", n.folder.dir, "because", err)
		d.stallsAt.Store(new(time.Time{}))
	}
	for err != nil && pause(n.life, rewritePause) {
		err = attempt()
	}
	if err == nil && d.stalled() {
		n.log.Warn("the data folder was stalled, and takes writes again", "folder", n.folder.dir)
	}
	return err
}

// mustWrite is for terms and votes. Raft must not go on as if they were stored,
// and panics if told that they are not; so at shutdown its goroutine just ends.
func (d *disk) mustWrite(attempt func() error) error {
	if !d.started.Swap(true) {
		if err := attempt(); err != nil {
			d.node.end(fmt.Errorf("cannot write to data folder %s: %w", d.node.folder.dir, err))
			return err
		}
		return nil
	}
	if d.write(attempt) != nil {
		runtime.Goexit()
	}
	return nil
}

func (d *disk) StoreLog(entry *raft.Log) error { return d.StoreLogs([]*raft.Log{entry}) }

func (d *disk) StoreLogs(entries []*raft.Log) error {
	return d.write(func() error { return d.node.folder.log.StoreLogs(entries) })
}

func (d *disk) DeleteRange(first, last uint64) error {
	return d.write(func() error { return d.node.folder.log.DeleteRange(first, last) })
}

func (d *disk) Set(key, value []byte) error {
	return d.mustWrite(func() error { return d.node.folder.log.Set(key, value) })
}

func (d *disk) SetUint64(key []byte, value uint64) error {
	return d.mustWrite(func() error { return d.node.folder.log.SetUint64(key, value) })
}

func (d *disk) FirstIndex() (uint64, error)          { return d.node.folder.log.FirstIndex() }
func (d *disk) Get(key []byte) ([]byte, error)       { return d.node.folder.log.Get(key) }
func (d *disk) GetUint64(key []byte) (uint64, error) { return d.node.folder.log.GetUint64(key) }

// LastIndex counts a snapshot once Raft runs. Raft subtracts the snapshot's index
// from this one, and with an empty log would find a snapshot due every time.
func (d *disk) LastIndex() (uint64, error) {
	last, err := d.node.folder.log.LastIndex()
	if d.started.Load() {
		last = max(last, d.snapshotIndex.Load())
	}
	return last, err
}

func (d *disk) GetLog(index uint64, entry *raft.Log) error {
	return d.node.folder.log.GetLog(index, entry)
}
