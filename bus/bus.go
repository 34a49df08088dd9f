// Package bus connects a node to NATS. It carries three kinds of message, each below
// one prefix:
//
//	<prefix>.events.<kind>     what the cluster has done, for nodes and any listener
//	<prefix>.requests.<kind>   what a client asks the cluster to do
//	<prefix>.wake              wake-ups from node to node
//
// NATS delivers at most once, so no state may depend on a message. A node changes the
// store first, and publishes the event afterwards.
//
// A [Bus] is safe for concurrent use. It calls the function of each subscription on a
// goroutine of its own, one message at a time. Only requests are handled concurrently.
//
// A [Server] is a real NATS server inside the node, for clusters without an external one.
package bus

import (
	"cmp"
	"fmt"
	"log/slog"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
)

const (
	defaultPrefix = "shardwarden"
	ioTimeout     = 2 * time.Second
	// A subscriber that falls this far behind loses messages.
	maxPending      = 65536
	maxPendingBytes = 16 << 20
)

var validPrefix = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)

// Config says how to reach NATS: through Server if that is set, or at URL.
type Config struct {
	Server *Server
	// URL may list several servers, separated by commas.
	URL string
	// CredentialsFile, if set, holds a NATS user's JWT and seed.
	CredentialsFile string
	// CAFile, if set, holds the CA certificates to trust.
	CAFile string
	// Prefix starts every subject. Default "shardwarden".
	Prefix string
	// Name identifies the connection in NATS's own monitoring.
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

// Connect connects to NATS, and fails if it cannot be reached. Its errors never contain
// credentials.
func Connect(config Config) (*Bus, error) {
	b := &Bus{
		prefix: cmp.Or(config.Prefix, defaultPrefix), log: cmp.Or(config.Logger, slog.Default()),
		warnings: rate.NewLimiter(rate.Every(5*time.Second), 3),
	}
	if !validPrefix.MatchString(b.prefix) {
		return nil, fmt.Errorf("the prefix %q must be words of letters, digits, - and _, joined by dots", b.prefix)
	}
	if s := config.Server; s != nil && s.auth != nil && s.auth.prefix != b.prefix {
		return nil, fmt.Errorf("the prefix is %q, but the server lets its clients use only %q", b.prefix, s.auth.prefix)
	}
	options := []nats.Option{
		nats.Name(config.Name), nats.Timeout(ioTimeout),
		// By default the connection closes for good after 60 attempts, or after
		// two refusals of its credentials.
		nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectWait(250 * time.Millisecond),
		nats.PingInterval(5 * time.Second), nats.FlusherTimeout(ioTimeout), nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { b.reportGap("lost NATS; reconnecting", err) }),
		nats.ReconnectHandler(func(*nats.Conn) { b.log.Info("reconnected to NATS") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { b.reportGap("trouble with NATS", err) }),
	}
	hosts := "the embedded server"
	var err error
	if config.Server != nil {
		options = append(options, nats.InProcessServer(config.Server.nats), nats.Token(config.Server.ownToken))
	} else {
		hosts, err = hostsOf(config.URL)
		if err != nil {
			return nil, err
		}
	}
	if config.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(config.CredentialsFile))
	}
	if config.CAFile != "" {
		options = append(options, nats.RootCAs(config.CAFile))
	}
	b.conn, err = nats.Connect(config.URL, options...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", hosts, err)
	}
	return b, nil
}

func (b *Bus) warn(message string, err error) {
	if b.warnings.Allow() {
		b.log.Warn(message, "because", err)
	}
}

// OnGap sets the function to call whenever this connection may have missed events,
// because it broke or a subscriber fell behind.
func (b *Bus) OnGap(notify func()) { b.onGap.Store(&notify) }

func (b *Bus) reportGap(message string, err error) {
	b.warn(message, err)
	if notify := b.onGap.Load(); notify != nil {
		(*notify)()
	}
}

// Connected reports whether the connection is up.
func (b *Bus) Connected() bool { return b.conn.IsConnected() }

// Close sends what is buffered, if it can, and disconnects.
func (b *Bus) Close() {
	if b.Connected() {
		_ = b.conn.FlushTimeout(ioTimeout) // events are at most once
	}
	b.conn.Close()
}

func (b *Bus) subscribe(subject, queue string, handle nats.MsgHandler) (*nats.Subscription, error) {
	subscription, err := b.conn.QueueSubscribe(subject, queue, handle)
	if err != nil {
		return nil, err
	}
	if b.Connected() {
		_ = b.conn.FlushTimeout(ioTimeout) // a reconnect subscribes again
	}
	return subscription, subscription.SetPendingLimits(maxPending, maxPendingBytes)
}
