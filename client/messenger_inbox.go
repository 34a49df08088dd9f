package client

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/async"
	"github.com/shardwarden/shardwarden/client/internal/failover"
	"github.com/shardwarden/shardwarden/client/internal/retry"
)

const (
	// Reading pauses while more than maxUnfinished deliveries are unfinished. A node stops
	// sooner by itself, but its count starts anew with each stream.
	maxUnfinished  = 16384
	maxUnreadPages = 64
	// acknowledgeInterval lets several pages share an acknowledgement.
	acknowledgeInterval = 10 * time.Millisecond
)

var errHandlersBehind = errors.New("too many messages wait for this shard's handlers")

// An inbox holds the deliveries that are not finished yet: those that have been read from the
// cluster, and those from this process.
type inbox struct {
	unread     chan *page
	local      chan *delivery
	localQuota quota

	mu sync.Mutex
	// pages is oldest first, and unfinished is the sum of their sizes.
	pages      []*page
	unfinished int
	// finishedCursor is the position before those pages, and readCursor the one after them.
	finishedCursor, readCursor string
	handBacks                  []handBack

	// When a page is finished, cursorMoved wakes the goroutine that acknowledges pages, and
	// roomFreed wakes the one that reads them.
	cursorMoved, roomFreed      async.Signal
	handBackAdded, handBackDone async.Signal
}

// A page is one reply of the stream. It is acknowledged as a whole.
type page struct {
	deliveries []*api.Delivery // until they are dispatched
	size       int
	cursor     string
	// refs counts what the page waits for: its deliveries, its hand-backs, and its dispatch.
	refs atomic.Int32
}

func (in *inbox) init() {
	in.unread = make(chan *page, maxUnreadPages)
	in.local = make(chan *delivery, maxQueuedMessages)
	in.cursorMoved = async.NewSignal()
	in.roomFreed = async.NewSignal()
	in.handBackAdded = async.NewSignal()
	in.handBackDone = async.NewSignal()
}

func (in *inbox) cursors() (finished, read string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.finishedCursor, in.readCursor
}

func (in *inbox) hasRoom() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.unfinished <= maxUnfinished
}

func (in *inbox) addPage(reply *api.ReceiveStreamResponse) *page {
	p := &page{deliveries: reply.GetDeliveries(), size: len(reply.GetDeliveries()) + 1, cursor: reply.GetCursor()}
	p.refs.Store(int32(p.size)) //nolint:gosec // a reply is at most 64 MiB
	in.mu.Lock()
	defer in.mu.Unlock()
	in.pages = append(in.pages, p)
	in.unfinished += p.size
	in.readCursor = p.cursor
	return p
}

// release drops one reference to a page, and moves the cursor past the pages that are finished.
func (in *inbox) release(p *page) {
	refs := p.refs.Add(-1)
	if refs > 0 {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.pages) > 0 && in.pages[0].refs.Load() == 0 {
		in.finishedCursor = in.pages[0].cursor
		in.unfinished -= in.pages[0].size
		in.pages = in.pages[1:]
	}
	in.cursorMoved.Notify()
	in.roomFreed.Notify()
}

// addLocal queues a delivery from this process, and fails if there is no room.
func (in *inbox) addLocal(d *delivery) *MessageError {
	if !in.localQuota.tryAcquire(len(d.payload)) {
		return d.errorOf(ErrFull, errHandlersBehind)
	}
	in.local <- d // never blocks: it has room for the whole quota
	return nil
}

// runReader reads the shard's inbox until the messenger stops reading or the run is superseded.
func (m *Messenger) runReader() {
	ctx, cancel := m.untilSuperseded(m.reading)
	defer cancel()
	var backoff retry.Backoff
	var mission string
	follow := func(link *failover.Link) error {
		if m.client.isSuperseded() {
			return errSuperseded()
		}
		mission = m.client.session.currentMission()
		return m.followInbox(ctx, link, mission, backoff.Reset)
	}
	m.client.nodes.KeepStream(ctx, &backoff, follow, func(err *api.Error) {
		if err.GetCode() == api.CodeSuperseded {
			m.client.handleSuperseded(mission)
		} else if !err.Temporary() {
			m.warn("cannot read the inbox", err)
		}
	})
}

// followInbox reads from one node until reading, the link or the stream ends.
func (m *Messenger) followInbox(reading context.Context, link *failover.Link, mission string, opened func()) error {
	ctx, cancel := context.WithCancel(link.Context())
	var acknowledging sync.WaitGroup
	defer acknowledging.Wait()
	defer cancel()
	unregister := context.AfterFunc(reading, cancel)
	defer unregister()

	// A node that has frozen keeps its connection open.
	watchdog := time.AfterFunc(m.client.config.NodeTimeout, cancel)
	defer watchdog.Stop()
	stream, err := link.ReceiveStream(ctx)
	if err != nil {
		return err
	}
	finished, read := m.inbox.cursors()
	request := &api.ReceiveStreamRequest{Shard: m.client.config.Shard, Mission: mission, Cursor: finished, After: read}
	_ = stream.Send(request) // if it fails, Recv returns the cause
	header, _ := stream.Header()
	watchdog.Stop()
	if header != nil {
		opened()
	}

	acknowledging.Go(func() { m.acknowledgePages(ctx, stream, finished) })
	for m.inbox.roomFreed.WaitUntil(ctx, m.inbox.hasRoom) {
		reply, err := stream.Recv()
		if err != nil {
			return err
		}
		p := m.inbox.addPage(reply)
		select {
		case m.inbox.unread <- p:
		case <-reading.Done():
			return reading.Err()
		}
	}
	return ctx.Err()
}

func (m *Messenger) acknowledgePages(ctx context.Context, stream api.Shardwarden_ReceiveStreamClient, acknowledged string) {
	for m.inbox.cursorMoved.Wait(ctx) {
		finished, _ := m.inbox.cursors()
		if finished == acknowledged {
			continue
		}
		acknowledged = finished
		err := stream.Send(&api.ReceiveStreamRequest{Shard: m.client.config.Shard, Cursor: finished})
		if err != nil || !async.Sleep(ctx, acknowledgeInterval) {
			return
		}
	}
}

// acknowledgeLast is for Close. Unlike an acknowledgement on the stream, it gets an answer.
func (m *Messenger) acknowledgeLast() error {
	if m.life.Err() != nil {
		return failover.ClosedError()
	}
	finished, _ := m.inbox.cursors()
	if finished == "" || m.client.isSuperseded() {
		return nil
	}
	mission := m.client.session.currentMission()
	request := &api.ReceiveRequest{Shard: m.client.config.Shard, Mission: mission, Cursor: finished, Limit: 1}
	_, err := failover.Call(m.life, m.client.nodes, api.ShardwardenClient.Receive, request)
	if err != nil && api.AsError(err).GetCode() == api.CodeSuperseded {
		m.client.handleSuperseded(mission)
		return nil
	}
	return err
}
