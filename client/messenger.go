package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/failover"
)

// MessengerConfig holds the hooks of a [Messenger]. Both are optional.
type MessengerConfig struct {
	// OnError is called with a [*MessageError] for each message that could not be sent or
	// handled. It may be called from several goroutines at once. Without it, errors go to
	// the client's logger.
	OnError func(error)
	// OnNotice is called with each [NoticeMoved] and [NoticeAbuse]. It runs on the goroutine
	// of the callbacks, and in order with them.
	OnNotice func(Notice)
}

// Messenger sends this shard's messages and reads its inbox. To receive, use [Handle] or
// [Collect]. To send, use [NewQueue], and call [Messenger.Flush] once a tick. It is safe for
// concurrent use. Callbacks run one at a time, on a goroutine of the Messenger.
//
// A player is on this shard from the call of [Client.Join] or [Client.Connect] until they
// leave, transfer or connect elsewhere. Messages that this shard sends to such players are
// delivered in process. A message that arrives for any other player is handed back to the
// cluster, and follows that player.
//
// Once the run is [Client.Superseded], the inbox belongs to its successor. The Messenger then
// stops reading for good, and OnError gets [ErrSuperseded].
type Messenger struct {
	client *Client
	config MessengerConfig

	handlers handlers
	outbox   outbox
	inbox    inbox
	faults   faults

	life  context.Context //nolint:containedctx // the messenger's own lifetime
	end   context.CancelFunc
	start sync.Once
	// reading ends before life, so that what has been read can still be finished.
	reading     context.Context //nolint:containedctx // as above
	stopReading context.CancelFunc
	dispatching sync.WaitGroup
	tasks       sync.WaitGroup

	sent, handled, duplicates, handedBack atomic.Uint64
}

// NewMessenger returns a Messenger, which does nothing until [Messenger.Start]. A client can
// have only one at a time.
func (c *Client) NewMessenger(config MessengerConfig) (*Messenger, error) {
	m := &Messenger{client: c, config: config}
	if !c.messenger.CompareAndSwap(nil, m) {
		return nil, api.Errorf(api.CodeInvalidArgument, "this client has a messenger already, and a shard has one inbox")
	}
	m.life, m.end = context.WithCancel(c.life)
	m.reading, m.stopReading = context.WithCancel(m.life)
	m.handlers.receivers = map[int32]map[string]receiver{}
	m.outbox.init()
	m.inbox.init()
	m.faults.init()
	return m, nil
}

// Start begins to send and to receive. Register the handlers first: the inbox may hold
// messages already.
func (m *Messenger) Start() {
	m.start.Do(func() {
		m.dispatching.Go(m.runDispatcher)
		m.tasks.Go(m.runSender)
		m.tasks.Go(m.runReader)
		m.tasks.Go(m.runHandBacks)
		m.tasks.Go(m.reportPayloadFailures)
		m.tasks.Go(m.reportSuperseded)
	})
}

// Close flushes, and waits until everything is sent and the running callback has returned.
// It acknowledges the inbox up to the first message that has not been handled. The rest stays
// there for the shard's next run. If ctx ends first, messages may stay unsent, or arrive
// again. Do not call Close from a callback.
//
// Close returns an error if messages that were delivered in process still wait in [Requests],
// because no other copy of them exists. They can still be drained.
func (m *Messenger) Close(ctx context.Context) error {
	unregister := context.AfterFunc(ctx, m.end)
	defer unregister()
	m.Start()
	m.Flush()
	m.outbox.stopLocalDelivery()
	m.stopReading()
	// In a goroutine, because ctx cannot end a callback that is running.
	finished := make(chan error, 1)
	go func() { finished <- m.shutDown() }()
	select {
	case err := <-finished:
		return failover.WithContextError(ctx, err)
	case <-ctx.Done():
		return failover.WithContextError(ctx, failover.ClosedError())
	}
}

func (m *Messenger) shutDown() error {
	m.dispatching.Wait()
	m.Flush() // what the last callbacks have scheduled
	m.outbox.waitUntilSent(m.life)
	m.waitForHandBacks()
	err := m.acknowledgeLast()
	m.end()
	m.tasks.Wait()
	m.client.messenger.CompareAndSwap(m, nil)
	if undrained := m.inbox.localQuota.count(); undrained > 0 {
		err = errors.Join(err, fmt.Errorf("%d messages from this process have not been drained", undrained))
	}
	return err
}

func (m *Messenger) reportSuperseded() {
	select {
	case <-m.client.Superseded():
		m.fail(&MessageError{Fault: ErrSuperseded, Cause: errSuperseded()})
	case <-m.life.Done():
	}
}

// untilSuperseded returns a context that also ends soon after this run has lost its inbox.
func (m *Messenger) untilSuperseded(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	unregister := context.AfterFunc(m.client.heartbeat.active, cancel)
	return ctx, func() {
		unregister()
		cancel()
	}
}

// MessageCounts says what a [Messenger] has done.
type MessageCounts struct {
	// Sent counts the messages that a node accepted. Handled counts those that reached
	// callbacks or were drained.
	Sent, Handled uint64
	// Duplicates and HandedBack count recipients, not messages.
	Duplicates, HandedBack uint64
	// Faults counts the errors that went to OnError, or to the log.
	Faults map[Fault]uint64
}

// Counts returns the totals so far.
func (m *Messenger) Counts() MessageCounts {
	return MessageCounts{
		Sent:       m.sent.Load(),
		Handled:    m.handled.Load(),
		Duplicates: m.duplicates.Load(),
		HandedBack: m.handedBack.Load(),
		Faults:     m.faults.snapshot(),
	}
}
