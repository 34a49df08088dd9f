package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/cli/load"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	payloadBytes = 128
	// recipients are the players on the receiving shard.
	recipients = 1000
	// flushEvery is the tick of a sender at a fixed rate.
	flushEvery = time.Millisecond
	// inFlight is how far a sender at full speed may be ahead of the receiver.
	inFlight = 4096
)

var (
	directRPC    = client.RPC[[]byte]{ID: 900001, Type: "raw", Codec: rawCodec{}}
	broadcastRPC = client.RPC[[]byte]{ID: 900002, Type: "raw", Codec: rawCodec{}}

	postManifest = registry.Manifest{Modules: []registry.Module{{
		Name: "Post", Range: &registry.Range{Min: 900000, Max: 900099}, RPCs: []registry.Definition{
			{Name: "Direct", ID: directRPC.ID, Direction: registry.ServerToClient},
			{Name: "Broadcast", ID: broadcastRPC.ID, Direction: registry.ServerToAllClients},
		},
	}}}
)

// steamID is the identity of a player who receives messages.
func steamID(player int) string { return fmt.Sprint(76561198000000000 + player) }

// rawCodec keeps the cost of an encoding out of the figures.
type rawCodec struct{}

func (rawCodec) Marshal(value any) ([]byte, error) { return value.([]byte), nil } //nolint:errcheck // as the RPCs say

func (rawCodec) Unmarshal(data []byte, into any) error {
	*into.(*[]byte) = data //nolint:errcheck // as above
	return nil
}

type messagesCommand struct {
	turns
	Rates []int `default:"10000,30000" help:"Fixed rates at which to measure latency."`
	Full  bool  `default:"true" help:"Also measure at full speed." negatable:""`
}

// A route is a sender's queue for one RPC, and the shards that receive it.
type route struct {
	sender *client.Messenger
	queue  *client.Queue[[]byte]
	tally  atomic.Pointer[load.Tally]
	// pending has an entry for each copy that has not reached its callback yet.
	pending chan struct{}
	failure atomic.Pointer[error]
}

func (c *messagesCommand) Run(ctx context.Context, b *bench) error {
	site, err := b.site(ctx, 2)
	if err != nil {
		return err
	}
	shards, err := site.shards(ctx, 2)
	if err != nil {
		return err
	}
	r, err := newRoute(ctx, directRPC, shards[0], shards[1:])
	if err != nil {
		return err
	}
	var players []client.Targets
	for i := range recipients {
		arrival, err := shards[1].Connect(ctx, steamID(i), client.ConnectOptions{})
		if err != nil {
			return err
		}
		players = append(players, client.To(arrival.Stay.Identity))
	}
	var contenders []contender
	if c.Full {
		contenders = append(contenders, r.atFullSpeed("full speed", players))
	}
	for _, rate := range c.Rates {
		contenders = append(contenders, r.atRate(rate, players))
	}
	_, err = c.runInTurns(ctx, fmt.Sprintf("Messages of %d bytes from shard to shard, through two nodes: from Schedule to the callback", payloadBytes), contenders...)
	return err
}

func newRoute(ctx context.Context, rpc client.RPC[[]byte], from *client.Client, to []*client.Client) (r *route, err error) {
	r = &route{pending: make(chan struct{}, inFlight)}
	config := client.MessengerConfig{OnError: func(err error) { r.failure.Store(&err) }}
	if _, err := from.Apply(ctx, postManifest, registry.ApplyOptions{}); err != nil {
		return nil, err
	}
	for _, shard := range to {
		receiver, err := shard.NewMessenger(config)
		if err != nil {
			return nil, err
		}
		client.Handle(receiver, rpc, r.receive)
		receiver.Start()
	}
	r.sender, err = from.NewMessenger(config)
	if err != nil {
		return nil, err
	}
	r.queue = client.NewQueue(r.sender, rpc)
	r.sender.Start()
	return r, nil
}

func (r *route) receive(request client.Request[[]byte]) {
	tally := r.tally.Load()
	tally.Add(1, 1, tally.Now()-time.Duration(binary.BigEndian.Uint64(request.Value)), nil) //nolint:gosec // as send wrote it
	<-r.pending
}

// send stamps a message with when it was due, so that a late sender counts too.
func (r *route) send(ctx context.Context, due time.Duration, to client.Targets, copies int) {
	for range copies {
		select {
		case r.pending <- struct{}{}:
		default:
			r.sender.Flush()
			select {
			case r.pending <- struct{}{}:
			case <-ctx.Done():
				return
			}
		}
	}
	payload := make([]byte, payloadBytes)
	binary.BigEndian.PutUint64(payload, uint64(due)) //nolint:gosec // not negative
	if _, err := r.queue.Schedule(payload, to); err != nil {
		r.failure.Store(&err)
	}
}

// turn repeats step, and then waits until every message has been received.
func (r *route) turn(name string, step func(ctx context.Context, tally *load.Tally, sent int) (count int)) contender {
	return contender{name, func(ctx context.Context, length time.Duration) load.Result {
		ctx, cancel := context.WithTimeout(ctx, length+10*time.Second)
		defer cancel()
		tally := load.NewTally()
		r.tally.Store(tally)
		sent := 0
		for tally.Now() < length && ctx.Err() == nil {
			sent += step(ctx, tally, sent)
			r.sender.Flush()
		}
		r.awaitAll(ctx)
		if failure := r.failure.Load(); failure != nil {
			return withFailure(tally.Result(), *failure)
		}
		if len(r.pending) > 0 {
			return withFailure(tally.Result(), errors.New("messages were lost"))
		}
		return tally.Result()
	}}
}

func (r *route) awaitAll(ctx context.Context) {
	for len(r.pending) > 0 && ctx.Err() == nil {
		time.Sleep(50 * time.Microsecond)
	}
}

func (r *route) atFullSpeed(name string, targets []client.Targets) contender {
	return r.turn(name, func(ctx context.Context, tally *load.Tally, sent int) int {
		for i := range batchSize {
			r.send(ctx, tally.Now(), targets[(sent+i)%len(targets)], 1)
		}
		return batchSize
	})
}

func (r *route) atRate(rate int, targets []client.Targets) contender {
	perFlush := rate / int(time.Second/flushEvery)
	return r.turn(fmt.Sprint(rate, " a second"), func(ctx context.Context, tally *load.Tally, sent int) int {
		due := time.Duration(sent/perFlush) * flushEvery
		time.Sleep(due - tally.Now())
		for i := range perFlush {
			r.send(ctx, due, targets[(sent+i)%len(targets)], 1)
		}
		return perFlush
	})
}
