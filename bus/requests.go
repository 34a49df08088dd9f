package bus

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"
)

// requestWorkers is how many requests of one kind a node handles at once.
const requestWorkers = 32

func requestSubject(prefix string, kind Kind) string { return prefix + ".requests." + string(kind) }

// Serve calls answer for each request of the given kind, up to 32 at once. Of all the
// nodes that serve a kind, one gets each request. stop waits up to two seconds for the
// requests that have already been received.
func (b *Bus) Serve(kind Kind, answer func(request []byte) (reply []byte)) (stop func(), err error) {
	workers := semaphore.NewWeighted(requestWorkers)
	subscription, err := b.subscribe(requestSubject(b.prefix, kind), "shardwarden", func(message *nats.Msg) {
		// The reply would be published with this node's rights, and could pass for an event.
		if b.isOwnSubject(message.Reply) {
			b.warn("dropped a request", errors.New("it asks for its reply on one of the cluster's own subjects"))
			return
		}
		_ = workers.Acquire(context.Background(), 1) // cannot fail
		go func() {
			defer workers.Release(1)
			if err := message.Respond(answer(message.Data)); err != nil && !errors.Is(err, nats.ErrMsgNoReply) {
				b.warn("could not reply to a request", err)
			}
		}()
	})
	if err != nil {
		return nil, err
	}
	drained := subscription.StatusChanged(nats.SubscriptionClosed)
	return sync.OnceFunc(func() {
		// If the drain does not finish, a reconnect must not revive the subscription.
		defer func() { _ = subscription.Unsubscribe() }()
		ctx, cancel := context.WithTimeout(context.Background(), ioTimeout)
		defer cancel()
		if b.Connected() {
			if err := subscription.Drain(); err == nil {
				select {
				case <-drained:
				case <-ctx.Done():
				}
			}
		}
		// Taking every slot waits for the requests in progress.
		if err := workers.Acquire(ctx, requestWorkers); err == nil {
			workers.Release(requestWorkers)
		}
	}), nil
}

func (b *Bus) isOwnSubject(subject string) bool {
	return strings.HasPrefix(subject, b.prefix+".events.") || strings.HasPrefix(subject, b.prefix+".requests.") || subject == b.wakeSubject()
}
