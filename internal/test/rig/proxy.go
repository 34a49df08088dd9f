package rig

import (
	"context"
	"net"
	"sync"
	"time"
)

// Fault is what a [Proxy] does to traffic. The zero Fault forwards it unchanged.
type Fault struct {
	// Refuse closes every connection, and each new one at once.
	Refuse bool
	// HoldRequests and HoldReplies stop one direction, as a partition does. What
	// was held arrives when the fault ends, as TCP would retransmit it.
	HoldRequests, HoldReplies bool
	// Delay is added to each direction.
	Delay time.Duration
}

// Proxy forwards TCP connections to one address, and injects faults into them.
type Proxy struct {
	listener net.Listener
	tasks    sync.WaitGroup

	mu     sync.Mutex
	target string
	fault  Fault
	// changed is closed and replaced whenever fault changes.
	changed chan struct{}
	// epoch is the parent context of all connections. Cut cancels and replaces it.
	epoch       context.Context //nolint:containedctx // it is the connections' lifetime
	cut         context.CancelFunc
	dropReplies int
}

// NewProxy listens at address, whose port may be 0.
func NewProxy(address, target string) (*Proxy, error) {
	listener, err := listen(address)
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, target: target, changed: make(chan struct{})}
	p.epoch, p.cut = context.WithCancel(context.Background())
	p.tasks.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			p.tasks.Go(func() { p.serve(conn) })
		}
	})
	return p, nil
}

// Address returns where the proxy listens.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Set replaces the fault.
func (p *Proxy) Set(fault Fault) {
	p.mu.Lock()
	p.fault = fault
	close(p.changed)
	p.changed = make(chan struct{})
	p.mu.Unlock()
	if fault.Refuse {
		p.Cut()
	}
}

// Retarget closes every connection, and sends new ones elsewhere.
func (p *Proxy) Retarget(target string) {
	p.mu.Lock()
	p.target = target
	p.mu.Unlock()
	p.Cut()
}

// Cut closes every connection.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
	p.epoch, p.cut = context.WithCancel(context.Background())
}

// DropReplies drops the next count replies and closes their connections, so that the
// target has acted on a request but its client cannot know. It returns how many drops
// of the previous call were still pending.
func (p *Proxy) DropReplies(count int) (left int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	left = p.dropReplies
	p.dropReplies = count
	return left
}

// Close stops listening, closes every connection, and waits until they have ended.
func (p *Proxy) Close() {
	_ = p.listener.Close() // a second Close is harmless
	p.Set(Fault{Refuse: true})
	p.tasks.Wait()
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	p.mu.Lock()
	ctx, cancel := context.WithCancel(p.epoch)
	target := p.target
	refuse := p.fault.Refuse
	p.mu.Unlock()
	defer cancel()
	if refuse {
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	p.tasks.Go(func() {
		defer cancel()
		p.forward(ctx, client, server, false)
	})
	p.tasks.Go(func() {
		defer cancel()
		p.forward(ctx, server, client, true)
	})
	<-ctx.Done()
}

// forward copies one direction. A hold also delays the end of the connection, because
// a real partition hides that too.
func (p *Proxy) forward(ctx context.Context, from, to net.Conn, isReply bool) {
	buffer := make([]byte, 32<<10)
	for {
		size, readErr := from.Read(buffer)
		if !p.applyFault(ctx, isReply, size > 0) {
			return
		}
		if _, err := to.Write(buffer[:size]); err != nil || readErr != nil {
			return
		}
	}
}

// applyFault waits out any hold and delay, and reports whether to forward what was read.
func (p *Proxy) applyFault(ctx context.Context, isReply, isData bool) bool {
	for {
		p.mu.Lock()
		fault := p.fault
		changed := p.changed
		drop := isReply && isData && p.dropReplies > 0
		if drop {
			p.dropReplies--
		}
		p.mu.Unlock()
		held := (isReply && fault.HoldReplies) || (!isReply && fault.HoldRequests)
		if drop || !held {
			time.Sleep(fault.Delay)
			return !drop
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}
