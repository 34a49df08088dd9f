package client

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardwarden/shardwarden/api"
)

const (
	// maxUnfinished is above a node's window, which starts anew with each stream.
	maxUnfinished = 16384
	// acknowledgeEvery lets pages share an acknowledgement.
	acknowledgeEvery = 10 * time.Millisecond
)

// An inbox is what has been read from the cluster and is not finished yet.
type inbox struct {
	unread    chan *page
	local     chan *arrival
	localLoad load

	mu sync.Mutex
	// pages are oldest first. done is the cursor before them, and after the one past them.
	pages       []*page
	unfinished  int
	done, after string
	returns     []handedBack

	// progress is for the acknowledger, room for the reader, returning for the
	// goroutine that hands back, and returned for Close.
	progress, room, returning, returned signal
}

// A page is one reply of the stream.
type page struct {
	deliveries []*api.Delivery // until they are served
	size       int
	cursor     string
	// open counts its arrivals, its returns, and its own serving.
	open atomic.Int32
}

func (in *inbox) init() {
	in.unread, in.local = make(chan *page, 64), make(chan *arrival, maxQueued)
	in.progress, in.room, in.returning, in.returned = newSignal(), newSignal(), newSignal(), newSignal()
}

func (in *inbox) cursors() (done, after string, unfinished int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.done, in.after, in.unfinished
}

func (in *inbox) add(reply *api.ReceiveStreamResponse) *page {
	p := &page{deliveries: reply.GetDeliveries(), size: len(reply.GetDeliveries()) + 1, cursor: reply.GetCursor()}
	p.open.Store(int32(p.size)) //nolint:gosec // a reply is at most 64 MiB
	in.mu.Lock()
	defer in.mu.Unlock()
	in.pages, in.unfinished, in.after = append(in.pages, p), in.unfinished+p.size, p.cursor
	return p
}

func (in *inbox) release(p *page) {
	if p.open.Add(-1) > 0 {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.pages) > 0 && in.pages[0].open.Load() == 0 {
		in.done, in.unfinished, in.pages = in.pages[0].cursor, in.unfinished-in.pages[0].size, in.pages[1:]
	}
	in.progress.raise()
	in.room.raise()
}

// serveLocally reports whether there was room.
func (in *inbox) serveLocally(a *arrival) bool {
	if !in.localLoad.take(len(a.payload)) {
		return false
	}
	in.local <- a // which has room for the whole load
	return true
}

func (m *Messenger) keepReading() {
	ctx, cancel := m.whileOwner(m.reading)
	defer cancel()
	for wait := firstPause; ctx.Err() == nil && !m.client.isSuperseded(); wait = min(2*wait, maxPause) {
		mission := m.client.session.current()
		link, err := m.client.nodes.pick(ctx)
		if err == nil {
			var started bool
			if started, err = m.read(ctx, link, mission); started {
				wait = firstPause
			}
		}
		if ctx.Err() != nil {
			return
		}
		switch failure := api.AsError(err); {
		case failure.GetCode() == api.CodeSuperseded:
			m.client.heardSuperseded(mission)
		case !failure.Temporary():
			m.warn("cannot read the inbox", failure)
		case link != nil:
			m.client.nodes.leave(link)
		}
		pause(ctx, wait)
	}
}

// read follows the inbox on one node until reading, the link or the stream ends.
func (m *Messenger) read(reading context.Context, link *link, mission string) (started bool, _ error) {
	ctx, cancel := context.WithCancel(link.ctx)
	var acknowledging sync.WaitGroup
	defer acknowledging.Wait()
	defer cancel()
	defer context.AfterFunc(reading, cancel)()
	// A node that has frozen keeps its connection open.
	silent := time.AfterFunc(m.client.config.NodeTimeout, cancel)
	stream, err := link.ReceiveStream(ctx)
	if err != nil {
		return false, err
	}
	done, after, _ := m.inbox.cursors()
	_ = stream.Send(&api.ReceiveStreamRequest{Shard: m.client.config.Shard, Mission: mission, Cursor: done, After: after}) // Recv gives the cause
	header, _ := stream.Header()
	silent.Stop()
	acknowledging.Go(func() { m.keepAcknowledging(ctx, stream, done) })
	for {
		for _, _, unfinished := m.inbox.cursors(); unfinished > maxUnfinished; _, _, unfinished = m.inbox.cursors() {
			if !m.inbox.room.await(ctx) {
				return true, ctx.Err()
			}
		}
		reply, err := stream.Recv()
		if err != nil {
			return header != nil, err
		}
		select {
		case m.inbox.unread <- m.inbox.add(reply):
		case <-reading.Done():
			return true, reading.Err()
		}
	}
}

func (m *Messenger) keepAcknowledging(ctx context.Context, stream api.Shardwarden_ReceiveStreamClient, acknowledged string) {
	for m.inbox.progress.await(ctx) {
		if done, _, _ := m.inbox.cursors(); done != acknowledged {
			acknowledged = done
			if stream.Send(&api.ReceiveStreamRequest{Shard: m.client.config.Shard, Cursor: done}) != nil || !pause(ctx, acknowledgeEvery) {
				return
			}
		}
	}
}

// acknowledge is for the end: unlike a stream, it gets an answer.
func (m *Messenger) acknowledge(ctx context.Context) error {
	if ctx.Err() != nil {
		return errClosed()
	}
	done, _, _ := m.inbox.cursors()
	if done == "" || m.client.isSuperseded() {
		return nil
	}
	mission := m.client.session.current()
	_, err := unary(ctx, m.client, api.ShardwardenClient.Receive, &api.ReceiveRequest{Shard: m.client.config.Shard, Mission: mission, Cursor: done, Limit: 1})
	if err != nil && api.AsError(err).GetCode() == api.CodeSuperseded {
		m.client.heardSuperseded(mission)
		return nil
	}
	return err
}
