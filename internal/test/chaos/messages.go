package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

const (
	messageID  = 1003
	travellers = 9
	tick       = 5 * pace
	// deliveryWait is how long the end of a run waits for messages that are still on their way.
	deliveryWait = 10 * time.Second
)

var messageRPC = client.RPC[int]{ID: messageID}

// A messagingShard sends messages to players on all shards, and drains its own in a game loop.
type messagingShard struct {
	*goShard
	messenger *client.Messenger
	queue     *client.Queue[int]
	requests  *client.Requests[int]
	sentCount int
}

// messaging is the part of the workload that sends messages. Its recipients are residents,
// who never move, and travellers, who keep moving among the shards.
type messaging struct {
	shards     []*messagingShard
	recipients []string
	// locations has each traveller's latest stay. One goroutine moves each.
	locations [travellers]location
	answers   sync.WaitGroup
}

type location struct {
	shard *messagingShard
	stay  client.Stay
}

func residentOf(shard *goShard) string { return "resident-" + shard.name }

// setUpMessaging gives each Go shard a resident, and places the travellers.
func (w *workload) setUpMessaging(ctx context.Context) error {
	for _, shard := range w.clients {
		messenger, err := shard.NewMessenger(client.MessengerConfig{})
		if err != nil {
			return err
		}
		w.messaging.shards = append(w.messaging.shards, &messagingShard{shard, messenger, client.NewQueue(messenger, messageRPC), client.Collect(messenger, messageRPC), 0})
		messenger.Start()
		resident := residentOf(shard)
		w.messaging.recipients = append(w.messaging.recipients, resident)
		if _, err := shard.Connect(ctx, resident, client.ConnectOptions{}); err != nil {
			return err
		}
	}
	for i := range travellers {
		w.messaging.locations[i].stay.Identity = fmt.Sprint("recipient-", i)
		w.messaging.recipients = append(w.messaging.recipients, w.messaging.locations[i].stay.Identity)
		w.travel(ctx, &w.messaging.locations[i])
	}
	return ctx.Err()
}

func (w *workload) startMessaging() {
	for _, shard := range w.messaging.shards {
		w.repeat(tick, func(ctx context.Context) { w.sendMessage(ctx, shard) })
		w.watchers.Go(func() {
			for sleep(w.life, tick) {
				w.drain(shard)
			}
		})
	}
	for i := range travellers {
		w.repeat(5*tick, func(ctx context.Context) { w.travel(ctx, &w.messaging.locations[i]) })
	}
}

// travel moves a traveller to a random shard. Mostly the old shard sends a transfer first.
// Otherwise the new shard's connect displaces the stay.
func (w *workload) travel(ctx context.Context, at *location) {
	if at.shard != nil && randomInt(4) > 0 {
		_, _ = at.shard.Transfer(ctx, at.stay) // the connect moves the player either way
		sleep(ctx, time.Duration(randomInt(4))*pace)
	}
	at.shard = pick(w.messaging.shards)
	_ = rig.Until(ctx, func() error { // fails only with ctx
		arrival, err := at.shard.Connect(ctx, at.stay.Identity, client.ConnectOptions{})
		at.stay.Connection = arrival.Stay.Connection
		return err
	})
}

func (w *workload) sendMessage(ctx context.Context, shard *messagingShard) {
	shard.sentCount++
	number := shard.sentCount
	start := w.now()
	to := slices.Compact([]string{pick(w.messaging.recipients), pick(w.messaging.recipients)})
	receipt, err := shard.queue.Schedule(number, client.To(to...))
	shard.messenger.Flush()
	if err != nil {
		return
	}
	w.messaging.answers.Go(func() {
		outcomes, _ := receipt.Wait(ctx) // a target without an outcome is recorded as unknown
		for _, identity := range to {
			sent := history.Sent{Span: w.since(start), MessageID: history.MessageID{From: shard.name, To: identity, Number: number}}
			if i := slices.IndexFunc(outcomes, func(o client.TargetOutcome) bool { return o.Identity == identity }); i >= 0 {
				sent.Outcome = string(outcomes[i].Outcome)
			}
			record(w.recorder, &w.history.Sent, sent)
		}
	})
}

func (w *workload) drain(shard *messagingShard) {
	for request := range shard.requests.Drain() {
		for _, stay := range request.To {
			record(w.recorder, &w.history.Handled, history.Handled{
				MessageID: history.MessageID{From: request.From.Shard, To: stay.Identity, Number: request.Value},
				At:        w.now(), Shard: shard.name, Resident: strings.HasPrefix(stay.Identity, "resident"), Hops: request.Hops,
			})
		}
	}
}

// finishMessaging waits until every message that the judge expects has been handled.
func (w *workload) finishMessaging(ctx context.Context) {
	w.messaging.answers.Wait()
	for i := range travellers {
		w.travel(ctx, &w.messaging.locations[i]) // Redis may have lost the latest connect
	}
	ctx, cancel := context.WithTimeout(ctx, deliveryWait)
	defer cancel()
	_ = rig.Until(ctx, func() error { // the judge reports what is still missing
		w.mu.Lock()
		defer w.mu.Unlock()
		if !w.history.AllDelivered() {
			return errors.New("messages are on their way")
		}
		return nil
	})
}
