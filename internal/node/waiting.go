package node

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/neterr"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/transport"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
)

const (
	backendRetryPause = 250 * time.Millisecond
	waitingLogPause   = 10 * time.Second
)

// A backend is a server that a node cannot start without.
type backend struct {
	name string
	try  func(context.Context) error
	// isStarting reports whether an error of try may pass by itself.
	isStarting func(error) bool
}

// awaitBackends waits while Redis or an outside NATS is still starting, as after a reboot.
func (n *Node) awaitBackends(ctx context.Context) error {
	ports := &waitingPorts{node: n}
	defer ports.release()
	return n.await(ctx, ports.announce, backend{"Redis", n.openRedis, redisconn.IsTemporary}, backend{"NATS", n.tryNATS, isNATSStarting})
}

// await tries the backends until all work, or ctx ends. It tries all in every round, so a wrong
// setting for one fails the start even while another is missing. onWait may be nil.
func (n *Node) await(ctx context.Context, onWait func(names string), backends ...backend) error {
	logging := rate.Sometimes{Interval: waitingLogPause}
	for {
		var names []string
		var causes []error
		for _, b := range backends {
			err := b.try(ctx)
			if err != nil && (ctx.Err() != nil || !b.isStarting(err)) {
				return err
			}
			if err != nil {
				names = append(names, b.name)
				causes = append(causes, err)
			}
		}
		if len(names) == 0 {
			return nil
		}
		if onWait != nil {
			onWait(strings.Join(names, " and "))
		}
		logging.Do(func() {
			for i, name := range names {
				n.log.Warn("waiting for "+name, "because", causes[i])
			}
		})
		select {
		case <-time.After(backendRetryPause):
		case <-ctx.Done():
			return errors.Join(causes...)
		}
	}
}

// tryNATS connects to an outside NATS and hangs up. The lasting connection is named after the
// node, whose id is not known yet.
func (n *Node) tryNATS(ctx context.Context) error {
	if n.config.NATSURL == "" {
		return nil
	}
	result := make(chan error, 1)
	go func() { // nats.go takes no context
		trial, err := n.dialBus("shardwarden")
		if err == nil {
			trial.Close()
		}
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func isNATSStarting(err error) bool {
	return errors.Is(err, nats.ErrNoServers) || neterr.IsUnreachable(err)
}

// waitingPorts answers on a node's ports while it waits, and then gives them back. They are
// bound already, so probes, clients and other nodes would otherwise hang.
type waitingPorts struct {
	node       *Node
	waitingFor atomic.Pointer[string]
	http       *http.Server // nil until the node has to wait
	serving    sync.WaitGroup
}

// announce says what the node waits for, and starts to answer if it has not yet.
func (w *waitingPorts) announce(names string) {
	w.waitingFor.Store(&names)
	if w.http != nil {
		return
	}
	w.http = &http.Server{
		Handler: w, ReadTimeout: defaultClientTimeout, WriteTimeout: defaultClientTimeout, MaxHeaderBytes: transport.MaxHeaderBytes,
		ErrorLog: slog.NewLogLogger(w.node.log.Handler(), slog.LevelWarn),
	}
	w.http.SetKeepAlivesEnabled(false)
	listener := borrowedListener{w.node.gated(httpPort, "http/1.1"), func() { w.setDeadline(time.Now()) }}
	w.serving.Go(func() { _ = w.http.Serve(listener) })
	w.serving.Go(func() { hangUpOnAll(w.node.listeners[grpcPort]) })
	w.serving.Go(func() { hangUpOnAll(w.node.listeners[raftPort]) })
}

// ServeHTTP leaves addresses and causes to the log, since no token can be checked yet.
func (w *waitingPorts) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	reply.Header().Set("Content-Type", "application/json")
	if request.URL.Path == "/livez" {
		_, _ = reply.Write([]byte(`{"ok":true}` + "\n"))
		return
	}
	reply.WriteHeader(http.StatusServiceUnavailable)
	_, _ = reply.Write(wirejson.Reply(nil, api.Errorf(api.CodeUnavailable, "the node is waiting for %s; its log says why", *w.waitingFor.Load())))
}

// release ends every Accept with a deadline, and leaves the ports open.
func (w *waitingPorts) release() {
	if w.http == nil {
		return
	}
	_ = w.http.Close() // closing a borrowedListener cannot fail
	w.serving.Wait()
	w.setDeadline(time.Time{})
}

func (w *waitingPorts) setDeadline(deadline time.Time) {
	for _, listener := range w.node.listeners {
		tcp, _ := listener.(*net.TCPListener)
		_ = tcp.SetDeadline(deadline) // fails only on a closed port
	}
}

// A borrowedListener stays open when its server closes it.
type borrowedListener struct {
	net.Listener
	endAccepts func()
}

func (l borrowedListener) Close() error {
	l.endAccepts()
	return nil
}

func hangUpOnAll(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_ = conn.Close()
	}
}
