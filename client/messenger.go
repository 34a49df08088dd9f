package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/shardwarden/shardwarden/api"
)

// MessengerConfig holds the hooks of a [Messenger]. Both are optional.
type MessengerConfig struct {
	// OnError hears of each message that could not be handled or sent, as a
	// [*MessageError]. It may be called from several goroutines. Without it, errors
	// go to the client's logger.
	OnError func(error)
	// OnNotice is called in turn with the callbacks.
	OnNotice func(Notice)
}

// NoticeKind says what a [Notice] is about. More may be added.
type NoticeKind string

// The kinds of notice.
const (
	// NoticeMoved says that a player whom this shard held has connected elsewhere.
	NoticeMoved NoticeKind = "moved"
	// NoticeAbuse says that a player on this shard is refused very often.
	NoticeAbuse NoticeKind = "abuse"

	// The rest go to [Config.OnNotice].

	// NoticeRecalled says that a joined player has connected elsewhere. The stay has
	// ended and handed its intervals over, and the game should remove the player.
	NoticeRecalled NoticeKind = "recalled"
	// NoticeHandoverMissed says that a joined player has arrived with [HandoverMissed].
	NoticeHandoverMissed NoticeKind = "handover_missed"
	// NoticeSuperseded names no player: see [Client.Superseded].
	NoticeSuperseded NoticeKind = "superseded"
)

// Notice is a word from the cluster about a player.
type Notice struct {
	Kind NoticeKind
	// Stay is, after a move or a recall, the one that has ended. The player may be back in another.
	Stay Stay
	// Shard is where the player has moved to.
	Shard string
	// Text describes abuse, or why the run was superseded.
	Text string
	// Player is set with [NoticeRecalled] and [NoticeHandoverMissed].
	Player *Player
}

// Messenger sends this shard's messages and reads its inbox. Give it handlers with
// [Handle] or [Collect], and queues with [NewQueue]. It is safe for concurrent use.
//
// A player is on this shard from the call of [Client.Join] or [Client.Connect] until
// they leave or transfer, or connect elsewhere. Messages for such players are served
// in process. One that comes for any other is handed back to the cluster, and follows them.
//
// Once the run is [Client.Superseded], the inbox belongs to its successor. The Messenger
// stops reading for good, and OnError hears [ErrSuperseded].
//
// Callbacks run one at a time, on a goroutine of the Messenger.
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
	// reading ends first, so that the rest can finish what has been read.
	reading     context.Context //nolint:containedctx // as life
	stopReading context.CancelFunc
	dispatching sync.WaitGroup
	tasks       sync.WaitGroup

	sent, handled, duplicates, handedBack atomic.Uint64
}

// NewMessenger returns the client's Messenger; there can be one at a time. It does
// nothing until [Messenger.Start].
func (c *Client) NewMessenger(config MessengerConfig) (*Messenger, error) {
	m := &Messenger{client: c, config: config}
	if !c.messenger.CompareAndSwap(nil, m) {
		return nil, api.Errorf(api.CodeInvalidArgument, "this client has a messenger already, and a shard has one inbox")
	}
	m.life, m.end = context.WithCancel(c.life)
	m.reading, m.stopReading = context.WithCancel(m.life)
	m.outbox.init()
	m.inbox.init()
	m.faults.init()
	return m, nil
}

// Start begins to send and to receive. Register handlers first: the inbox may hold
// messages already.
func (m *Messenger) Start() {
	m.start.Do(func() {
		m.dispatching.Go(m.dispatch)
		for _, task := range []func(){m.keepSending, m.keepReading, m.keepHandingBack, m.keepReporting, m.watchSuperseded} {
			m.tasks.Go(task)
		}
	})
}

// Close flushes, waits until all is sent and the running callback has returned, and
// acknowledges up to the first message that has not been handled. The rest stays in
// the inbox for the shard's next run. If ctx ends first, messages may be unsent or
// come again. Do not call it from a callback.
//
// It fails if messages that were served in process wait in [Requests]: nothing else
// has them. They can still be drained.
func (m *Messenger) Close(ctx context.Context) error {
	defer context.AfterFunc(ctx, m.end)()
	m.Start()
	m.Flush()
	m.outbox.stopServingLocally()
	m.stopReading()
	finished := make(chan error, 1)
	go func() {
		m.dispatching.Wait()
		m.Flush() // what the last callbacks scheduled
		m.outbox.awaitEmpty(m.life)
		m.awaitReturns()
		err := m.acknowledge(m.life)
		m.end()
		m.tasks.Wait()
		m.client.messenger.CompareAndSwap(m, nil)
		if undrained := m.inbox.localLoad.count(); undrained > 0 {
			err = errors.Join(err, fmt.Errorf("%d messages from this process have not been drained", undrained))
		}
		finished <- err
	}()
	select {
	case err := <-finished:
		return withCause(ctx, err)
	case <-ctx.Done():
		return withCause(ctx, errClosed())
	}
}

func (m *Messenger) watchSuperseded() {
	select {
	case <-m.client.Superseded():
		_ = m.fail(&MessageError{Fault: ErrSuperseded, Cause: errSuperseded()})
	case <-m.life.Done():
	}
}

// whileOwner returns a context that also ends when this run loses the inbox to another.
func (m *Messenger) whileOwner(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	release := context.AfterFunc(m.client.heartbeat.current, cancel)
	return ctx, func() {
		release()
		cancel()
	}
}

// MessageCounts says what a [Messenger] has done.
type MessageCounts struct {
	// Sent counts the messages that a node accepted, and Handled those that reached
	// callbacks or were drained.
	Sent, Handled uint64
	// Duplicates and HandedBack count recipients.
	Duplicates, HandedBack uint64
	// Faults counts the errors given to the hook.
	Faults map[Fault]uint64
}

// Counts returns the totals so far.
func (m *Messenger) Counts() MessageCounts {
	return MessageCounts{m.sent.Load(), m.handled.Load(), m.duplicates.Load(), m.handedBack.Load(), m.faults.snapshot()}
}

// A signal wakes one waiting goroutine, or the next that waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) await(ctx context.Context) bool {
	select {
	case <-s:
		return true
	case <-ctx.Done():
		return false
	}
}
