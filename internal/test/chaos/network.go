package chaos

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

// A network carries the Raft traffic between nodes. It has a proxy for each ordered pair
// of nodes, so that a fault can hit one link or one direction.
type network struct {
	keyring *secret.Keyring

	mu    sync.Mutex
	links map[link]*rig.Proxy
	rule  func(from, to string) rig.Fault
}

type link struct{ from, to string }

// attach listens on the Raft address that a node advertises, and forwards to the one on
// which it really listens. A connection starts with a kind byte, a length byte and the
// sender's id, which tells the link that it belongs to. That header is inside TLS, so the
// network has the cluster secret too, and makes a TLS handshake with each end.
func (n *network) attach(id, advertised, actual string) (detach func(), err error) {
	life, end := context.WithCancel(context.Background())
	listener, err := new(net.ListenConfig).Listen(life, "tcp", advertised)
	if err != nil {
		end()
		return nil, err
	}
	var tasks sync.WaitGroup
	tasks.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			tasks.Go(func() { n.route(life, conn, id, actual) })
		}
	})
	return func() {
		end()
		_ = listener.Close() // it is closed only here
		tasks.Wait()
		n.each(func(l link, proxy *rig.Proxy) {
			if l.to == id {
				proxy.Close()
				delete(n.links, l)
			}
		})
	}, nil
}

func (n *network) route(ctx context.Context, raw net.Conn, to, actual string) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = raw.Close() })
	sender, err := n.keyring.Server(ctx, raw)
	if err != nil {
		return
	}
	defer sender.Close()
	head := make([]byte, 2, 2+255)
	if _, err := io.ReadFull(sender, head); err != nil {
		return
	}
	head = head[:2+int(head[1])]
	if _, err := io.ReadFull(sender, head[2:]); err != nil {
		return
	}
	proxy, err := n.proxyFor(link{string(head[2:]), to}, actual)
	if err != nil {
		return
	}
	onward, err := new(net.Dialer).DialContext(ctx, "tcp", proxy.Address())
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = onward.Close() })
	receiver, err := n.keyring.Client(ctx, onward)
	if err != nil {
		return
	}
	defer receiver.Close()
	go func() {
		defer hangUp()
		_, _ = io.Copy(receiver, io.MultiReader(bytes.NewReader(head), sender)) // target end may hang up
	}()
	_, _ = io.Copy(sender, receiver)
}

func (n *network) proxyFor(l link, actual string) (*rig.Proxy, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if proxy := n.links[l]; proxy != nil {
		return proxy, nil
	}
	proxy, err := rig.NewProxy("127.0.0.1:0", actual)
	if err != nil {
		return nil, err
	}
	if n.rule != nil {
		proxy.Set(n.rule(l.from, l.to))
	}
	if n.links == nil {
		n.links = map[link]*rig.Proxy{}
	}
	n.links[l] = proxy
	return proxy, nil
}

func (n *network) each(visit func(link, *rig.Proxy)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for l, proxy := range n.links {
		visit(l, proxy)
	}
}

// set gives every link, including those that are made later, the fault that rule returns for it.
func (n *network) set(rule func(from, to string) rig.Fault) {
	n.mu.Lock()
	n.rule = rule
	n.mu.Unlock()
	n.each(func(l link, proxy *rig.Proxy) { proxy.Set(rule(l.from, l.to)) })
}

func (n *network) heal() {
	n.delay(0)
}

func (n *network) delay(by time.Duration) {
	n.set(func(string, string) rig.Fault { return rig.Fault{Delay: by} })
}

// isolate gives a fault to all links of one node.
func (n *network) isolate(id string, fault rig.Fault) {
	n.set(func(from, to string) rig.Fault {
		if from == id || to == id {
			return fault
		}
		return rig.Fault{}
	})
}
