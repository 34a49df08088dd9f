// Package bus carries events out of the cluster, and requests into it, over
// NATS. NATS delivers at most once, so nothing here is the record of anything:
// the store is changed first, and the event follows.
//
// A [Server] is a real NATS server inside the node, for clusters without one.
package bus

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
)

const (
	defaultPrefix = "shardwarden"
	waitLimit     = 2 * time.Second
	// A subscriber that falls this far behind loses messages.
	maxPending      = 65536
	maxPendingBytes = 16 << 20
	// requestWorkers bounds the requests that a node carries out at once.
	requestWorkers = 32
)

var validPrefix = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)

// Config says how to reach NATS: through Server if that is set, or at URL.
type Config struct {
	Server *Server
	// URL may list several servers, with commas.
	URL string
	// CredentialsFile, if set, holds a NATS user's JWT and seed.
	CredentialsFile string
	// CAFile, if set, holds the certificates to trust.
	CAFile string
	// Prefix starts every subject. Default "shardwarden".
	Prefix string
	// Name shows in NATS's own monitoring.
	Name   string
	Logger *slog.Logger
}

// Bus is a connection to NATS that reconnects for as long as it is open.
type Bus struct {
	conn     *nats.Conn
	prefix   string
	log      *slog.Logger
	warnings *rate.Limiter
	onGap    atomic.Pointer[func()]
}

// Connect fails if NATS cannot be reached now. Its errors hold no credentials.
func Connect(config Config) (*Bus, error) {
	b := &Bus{
		prefix: cmp.Or(config.Prefix, defaultPrefix), log: cmp.Or(config.Logger, slog.Default()),
		warnings: rate.NewLimiter(rate.Every(5*time.Second), 3),
	}
	if !validPrefix.MatchString(b.prefix) {
		return nil, fmt.Errorf("the prefix %q must be words of letters, digits, - and _, joined by dots", b.prefix)
	}
	if s := config.Server; s != nil && s.doorman.admit != nil && s.doorman.prefix != b.prefix {
		return nil, fmt.Errorf("the prefix is %q, but the server lets its clients use only %q", b.prefix, s.doorman.prefix)
	}
	options := []nats.Option{
		nats.Name(config.Name), nats.Timeout(waitLimit),
		// By default the connection closes for good after 60 attempts, or after
		// two refusals of its credentials.
		nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectWait(250 * time.Millisecond),
		nats.PingInterval(5 * time.Second), nats.FlusherTimeout(waitLimit), nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { b.gap("lost NATS; reconnecting", err) }),
		nats.ReconnectHandler(func(*nats.Conn) { b.log.Info("reconnected to NATS") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { b.gap("trouble with NATS", err) }),
	}
	hosts, err := "the embedded server", error(nil)
	if config.Server != nil {
		options = append(options, nats.InProcessServer(config.Server.nats), nats.Token(config.Server.ownToken))
	} else if hosts, err = hostsOf(config.URL); err != nil {
		return nil, err
	}
	if config.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(config.CredentialsFile))
	}
	if config.CAFile != "" {
		options = append(options, nats.RootCAs(config.CAFile))
	}
	if b.conn, err = nats.Connect(config.URL, options...); err != nil {
		return nil, fmt.Errorf("%s: %w", hosts, err)
	}
	return b, nil
}

func (b *Bus) warn(message string, err error) {
	if b.warnings.Allow() {
		b.log.Warn(message, "because", err)
	}
}

// OnGap has notify called whenever this connection may have missed events: it
// broke, or a subscriber fell behind.
func (b *Bus) OnGap(notify func()) { b.onGap.Store(&notify) }

func (b *Bus) gap(message string, err error) {
	b.warn(message, err)
	if notify := b.onGap.Load(); notify != nil {
		(*notify)()
	}
}

// Connected reports whether the connection is up now.
func (b *Bus) Connected() bool { return b.conn.IsConnected() }

// Close sends what is buffered, if it can, and disconnects.
func (b *Bus) Close() {
	if b.Connected() {
		_ = b.conn.FlushTimeout(waitLimit) // events are at most once
	}
	b.conn.Close()
}

func (b *Bus) subscribe(subject, queue string, handle nats.MsgHandler) (*nats.Subscription, error) {
	subscription, err := b.conn.QueueSubscribe(subject, queue, handle)
	if err != nil {
		return nil, err
	}
	if b.Connected() {
		_ = b.conn.FlushTimeout(waitLimit) // a reconnect subscribes again
	}
	return subscription, subscription.SetPendingLimits(maxPending, maxPendingBytes)
}

func requestSubject(prefix string, kind Kind) string { return prefix + ".requests." + string(kind) }

// Serve has answer carry out the requests of the given kind. Of all nodes that
// serve a kind, one gets each request. stop waits for those already received.
func (b *Bus) Serve(kind Kind, answer func(request []byte) (reply []byte)) (stop func(), err error) {
	workers := make(chan struct{}, requestWorkers)
	subscription, err := b.subscribe(requestSubject(b.prefix, kind), "shardwarden", func(message *nats.Msg) {
		// The reply would go out with this node's rights, and pass for an event.
		if strings.HasPrefix(message.Reply, b.prefix+".events.") || strings.HasPrefix(message.Reply, b.prefix+".requests.") || message.Reply == b.wakeSubject() {
			b.warn("dropped a request", errors.New("it asks for its reply on one of the cluster's own subjects"))
			return
		}
		workers <- struct{}{}
		go func() {
			defer func() { <-workers }()
			if err := message.Respond(answer(message.Data)); err != nil && !errors.Is(err, nats.ErrMsgNoReply) {
				b.warn("could not reply to a request", err)
			}
		}()
	})
	if err != nil {
		return nil, err
	}
	closed := subscription.StatusChanged(nats.SubscriptionClosed)
	return sync.OnceFunc(func() {
		// Whatever is left of the subscription must not come back with a reconnect.
		defer func() { _ = subscription.Unsubscribe() }()
		timeout := time.After(waitLimit)
		if b.Connected() && subscription.Drain() == nil {
			select {
			case <-closed:
			case <-timeout:
				return
			}
		}
		for range requestWorkers {
			select {
			case workers <- struct{}{}:
				defer func() { <-workers }()
			case <-timeout:
				return
			}
		}
	}), nil
}
