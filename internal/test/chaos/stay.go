package chaos

import (
	"context"
	"net/rpc"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/chaos/gameserver"
	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	// A stay calls once a frame, and more often while it arrives, when a fault in the
	// hand-over would show.
	frame         = 33 * time.Millisecond
	arrivingFrame = 5 * time.Millisecond
	// logoutWatch is how long to look for a logout to be carried out. The judge gives it a second.
	logoutWatch = 1200 * time.Millisecond
)

// A stay plays one stay of a moving player, in a goroutine of its own, since its shard may freeze.
type stay struct {
	*workload
	shard   *gameServer
	control *rpc.Client
	key     client.Stay
	// rpcIDs leaves out some rules, so that intervals also close and bursts refill.
	rpcIDs []int32
	log    history.Stay

	// ending receives one value when the stay is to end: whether to log out.
	ending chan bool
	// arrived closes once the stay is ready, recalled at its first refusal as not_holder,
	// and ended once log is complete.
	arrived, recalled, ended chan struct{}
	noteArrival, noteRecall  func()
}

func (w *workload) newStay(identity string, shard *gameServer) *stay {
	st := &stay{
		workload: w, shard: shard, control: shard.control.Load(),
		key:    client.Stay{Identity: identity, Connection: w.unique("stay")},
		log:    history.Stay{Span: w.since(w.now()), Shard: shard.name, Local: shard.local},
		ending: make(chan bool, 1), arrived: make(chan struct{}), recalled: make(chan struct{}), ended: make(chan struct{}),
	}
	st.noteArrival = sync.OnceFunc(func() { close(st.arrived) })
	st.noteRecall = sync.OnceFunc(func() { close(st.recalled) })
	for _, rule := range stayRPCs {
		if randomInt(4) > 0 {
			st.rpcIDs = append(st.rpcIDs, rule.ID)
		}
	}
	return st
}

// play returns when the stay has been ended, or its shard has died.
func (st *stay) play(ctx context.Context) {
	defer close(st.ended)
	_, err := st.request(ctx, "Begin", gameserver.Request{})
	for err == nil {
		if st.shard.local || st.log.Answered > 0 {
			err = st.call(ctx)
		} else {
			_, err = st.request(ctx, "Begin", gameserver.Request{})
		}
		wait := frame
		if st.log.Answered == 0 && st.now()-st.log.Start < 2*frame {
			wait = arrivingFrame
		}
		select {
		case logout := <-st.ending:
			st.leave(ctx, logout)
			return
		case <-time.After(wait):
		}
	}
}

// request asks the game server, and records what the reply says about the stay's connect.
func (st *stay) request(ctx context.Context, method string, request gameserver.Request) (gameserver.Reply, error) {
	request.Stay = st.key
	reply, err := ask(ctx, st.control, method, request)
	st.log.End = st.now()
	if reply.Answered && st.log.Answered == 0 {
		st.log.Answered = st.log.End
	}
	if reply.Ready {
		st.noteArrival()
	}
	st.log.Missed = st.log.Missed || reply.Missed
	return reply, err
}

func (st *stay) call(ctx context.Context) error {
	start := st.now()
	reply, err := st.request(ctx, "Check", gameserver.Request{RPCIDs: st.rpcIDs})
	if err != nil {
		reply.Verdicts = make([]gameserver.Verdict, len(st.rpcIDs)) // unknown
	}
	for i, verdict := range reply.Verdicts {
		st.log.Calls = append(st.log.Calls, history.Call{
			Span: history.Span{Start: start, End: st.log.End}, RPCID: st.rpcIDs[i], Ready: reply.Ready,
			Accepted: verdict.Accepted, Degraded: verdict.Degraded, Reason: verdict.Reason,
		})
		if verdict.Reason == registry.NotHolder {
			st.noteRecall()
		}
	}
	return err
}

func (st *stay) leave(ctx context.Context, logout bool) {
	start := st.now()
	_, err := st.request(ctx, "End", gameserver.Request{Logout: logout})
	if !logout {
		return
	}
	st.log.Logout = &history.Logout{Start: start}
	if err == nil {
		st.log.Logout.Seen = st.awaitOffline(ctx)
	}
}

// awaitOffline returns when a node said that the player was offline, or zero if none did in time.
func (st *stay) awaitOffline(ctx context.Context) time.Duration {
	for deadline := st.now() + logoutWatch; st.now() < deadline && sleep(ctx, frame); {
		player, err := st.findPlayer(ctx, st.key.Identity)
		if err == nil && player.GetState() == "offline" {
			return st.now()
		}
	}
	return 0
}

// findPlayer asks any node where a player is.
func (e *environment) findPlayer(ctx context.Context, identity string) (*api.PlayerInfo, error) {
	reply := &api.GetPlayerResponse{}
	err := pick(e.nodes).post(ctx, "/v1/players/get", &api.GetPlayerRequest{Player: identity}, reply)
	if len(reply.GetPlayers()) == 0 {
		return &api.PlayerInfo{State: "offline"}, err
	}
	return reply.GetPlayers()[0], err
}
