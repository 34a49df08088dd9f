package rig

import (
	"context"
	"net"
	"sync"
	"time"
)

// Fault is what a [Proxy] does to traffic. The zero Fault passes it on.
type Fault struct {
	// Refuse closes every connection, and each new one at once.
	Refuse bool
	// HoldRequests and HoldReplies stop one direction, as a partition does. What
	// was held arrives when the fault ends, as TCP would retransmit it.
	HoldRequests, HoldReplies bool
	// Delay is added to each direction.
	Delay time.Duration
}

// Proxy passes TCP connections on to one address.
type Proxy struct {
	listener net.Listener
	tasks    sync.WaitGroup

	mu      sync.Mutex
	target  string
	fault   Fault
	changed chan struct{}
	// epoch ends with each Cut, and takes its connections with it.
	epoch       context.Context //nolint:containedctx // see above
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

// DropReplies loses the next count replies, each with its connection, after the
// target has acted on the request. It returns how many were still to be lost.
func (p *Proxy) DropReplies(count int) (left int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	left, p.dropReplies = p.dropReplies, count
	return left
}

// Close waits until every connection has ended.
func (p *Proxy) Close() {
	_ = p.listener.Close() // a second Close is harmless
	p.Set(Fault{Refuse: true})
	p.tasks.Wait()
}

func (p *Proxy) serve(near net.Conn) {
	defer near.Close()
	p.mu.Lock()
	ctx, cancel := context.WithCancel(p.epoch)
	target, refuse := p.target, p.fault.Refuse
	p.mu.Unlock()
	defer cancel()
	if refuse {
		return
	}
	far, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	for _, isReply := range []bool{false, true} {
		p.tasks.Go(func() {
			defer cancel()
			if isReply {
				p.pump(ctx, far, near, true)
			} else {
				p.pump(ctx, near, far, false)
			}
		})
	}
	<-ctx.Done()
}

// pump holds the end of a connection back as it does data: a partition hides both.
func (p *Proxy) pump(ctx context.Context, from, to net.Conn, isReply bool) {
	buffer := make([]byte, 32<<10)
	for {
		size, readErr := from.Read(buffer)
		if !p.admit(ctx, isReply, size > 0) {
			return
		}
		if _, err := to.Write(buffer[:size]); err != nil || readErr != nil {
			return
		}
	}
}

func (p *Proxy) admit(ctx context.Context, isReply, isData bool) bool {
	for {
		p.mu.Lock()
		fault, changed := p.fault, p.changed
		drop := isReply && isData && p.dropReplies > 0
		if drop {
			p.dropReplies--
		}
		p.mu.Unlock()
		if held := (isReply && fault.HoldReplies) || (!isReply && fault.HoldRequests); drop || !held {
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
