package gameserver

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/registry"
)

const tick = 20 * time.Millisecond

// Request is the argument of every method of [Game].
type Request struct {
	// Stay has a connection that is unique in the run.
	Stay client.Stay
	// RPCIDs are the calls for Check.
	RPCIDs []int32
	// Logout makes End a logout instead of a transfer.
	Logout bool
}

// Reply is what the shard knows of a stay after a request.
type Reply struct {
	// Ready says that the stay was ready before its calls were checked.
	Ready bool
	// Answered says that its connect has been answered, and Missed that the answer
	// reported a missed hand-over.
	Answered, Missed bool
	Verdicts         []Verdict
	// Pings counts the messages that the stay has received.
	Pings int
	// Superseded is set by Status once a newer run has the shard's name.
	Superseded bool
}

// Verdict is the part of a [client.Verdict] that package history looks at.
type Verdict struct {
	Accepted, Degraded bool
	Reason             registry.Reason
}

// Game has the methods that a run calls over net/rpc. Calls for different stays run
// concurrently, and those for one stay come one at a time.
type Game struct {
	config Config
	shard  *client.Client

	mu    sync.Mutex
	stays map[client.Stay]*stay
}

type stay struct {
	// player is nil if the store decides. Then known has the answer to its connect.
	player *client.Player
	known  Reply
}

func newGame(ctx context.Context, config Config) (*Game, error) {
	shard, err := client.New(ctx, client.Config{
		GRPCServers: config.Nodes, Shard: config.Shard, Token: config.Token,
		Timeout: config.Timeout, NodeTimeout: config.NodeTimeout, HeartbeatInterval: config.HeartbeatInterval,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)),
	})
	if err != nil {
		return nil, err
	}
	messenger, err := shard.NewMessenger(client.MessengerConfig{})
	if err != nil {
		return nil, err
	}
	g := &Game{config: config, shard: shard, stays: map[client.Stay]*stay{}}
	client.Handle(messenger, client.RPC[int]{ID: config.PingID}, g.countPing)
	messenger.Start()
	go func() {
		for range time.Tick(tick) {
			shard.Pump()
		}
	}()
	return g, nil
}

func (g *Game) countPing(ping client.Request[int]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, to := range ping.To {
		if s := g.stays[to]; s != nil {
			s.known.Pings++
		}
	}
}

// Begin starts a stay. If the store decides, it waits for the connect, and may be
// repeated until that is answered.
func (g *Game) Begin(request Request, reply *Reply) error {
	options := client.ConnectOptions{Connection: request.Stay.Connection}
	s := &stay{}
	if g.config.Local {
		s.player = g.shard.Join(request.Stay.Identity, options)
	} else {
		arrival, err := g.shard.Connect(context.Background(), request.Stay.Identity, options)
		s.known = Reply{Ready: err == nil, Answered: err == nil, Missed: arrival.Handover == client.HandoverMissed}
	}
	g.mu.Lock()
	g.stays[request.Stay] = s
	g.mu.Unlock()
	return g.Check(request, reply)
}

// Check judges the request's calls, of which there may be none.
func (g *Game) Check(request Request, reply *Reply) error {
	s, err := g.find(request.Stay, reply)
	if err != nil {
		return err
	}
	calls := make([]registry.Call, len(request.RPCIDs))
	for i, id := range request.RPCIDs {
		calls[i] = registry.Call{RPCID: id, Sender: registry.Sender{Identity: request.Stay.Identity}}
	}
	if s.player == nil {
		for _, verdict := range g.shard.CheckAll(context.Background(), calls) {
			reply.add(verdict)
		}
		return nil
	}
	select {
	case <-s.player.Ready():
		reply.Ready = true
	default:
	}
	for i := range calls {
		verdict, decided := s.player.TryCheck(&calls[i])
		if !decided {
			verdict.Reason = "undecided"
		}
		reply.add(verdict)
	}
	arrival, err := s.player.Arrival()
	reply.Answered = err == nil
	reply.Missed = arrival.Handover == client.HandoverMissed
	return nil
}

func (r *Reply) add(verdict client.Verdict) {
	r.Verdicts = append(r.Verdicts, Verdict{verdict.Accepted, verdict.Degraded, verdict.Reason})
}

// End ends a stay. If the store decides, it waits for the disconnect.
func (g *Game) End(request Request, reply *Reply) error {
	s, err := g.find(request.Stay, reply)
	if err != nil {
		return err
	}
	g.mu.Lock()
	delete(g.stays, request.Stay)
	g.mu.Unlock()
	// The judge allows for a disconnect that is never answered.
	switch {
	case s.player == nil && request.Logout:
		_, _ = g.shard.Disconnect(context.Background(), request.Stay)
	case s.player == nil:
		_, _ = g.shard.Transfer(context.Background(), request.Stay)
	case request.Logout:
		s.player.Leave()
	default:
		s.player.Transfer()
	}
	return nil
}

// Probe fails unless the cluster answers this shard.
func (g *Game) Probe(request Request, _ *Reply) error {
	_, err := g.shard.ShouldSend(context.Background(), request.Stay, "Probe")
	return err
}

// Status tells of the run, and of no stay.
func (g *Game) Status(_ Request, reply *Reply) error {
	select {
	case <-g.shard.Superseded():
		reply.Superseded = true
	default:
	}
	return nil
}

// find returns a stay, and fills reply with what is known of it.
func (g *Game) find(key client.Stay, reply *Reply) (*stay, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.stays[key]
	if s == nil {
		return nil, fmt.Errorf("%s has no stay %v", g.config.Shard, key)
	}
	*reply = s.known
	return s, nil
}
