package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/rpc"
	"path/filepath"
	"sync/atomic"

	"github.com/shardwarden/shardwarden/internal/test/chaos/gameserver"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

// localShards is how many shards of the arena play local stays. One more asks the store.
const localShards = 3

// An arenaShard is a game server process, with a link of its own to each node.
type arenaShard struct {
	name    string
	local   bool
	process *rig.Process
	address string
	links   []*rig.Proxy
	// control reaches the running process. It is nil while the shard is dead.
	control atomic.Pointer[rpc.Client]
}

func (w *world) openArena(ctx context.Context) error {
	for i := range localShards + 1 {
		shard, err := w.newArenaShard(ctx, i)
		if err != nil {
			return err
		}
		w.arena = append(w.arena, shard)
		if err := shard.start(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) newArenaShard(ctx context.Context, number int) (*arenaShard, error) {
	ports, err := w.reservePorts()
	if err != nil {
		return nil, err
	}
	shard := &arenaShard{name: "store-1", local: number < localShards, address: ports.Address(0)}
	if shard.local {
		shard.name = fmt.Sprint("local-", number+1)
	}
	config := gameserver.Config{
		Listen: shard.address, Shard: shard.name, Local: shard.local, PingID: pingID,
		Timeout: clientTimeout, NodeTimeout: nodeTimeout, HeartbeatInterval: heartbeatInterval,
	}
	if config.Token, err = w.nodes[0].ShardToken(ctx, shard.name); err != nil {
		return nil, err
	}
	for i := range w.nodes {
		n := w.nodes[(number+i)%len(w.nodes)] // each shard begins with another node
		link, err := w.proxy("127.0.0.1:0", n.grpc.Address())
		if err != nil {
			return nil, err
		}
		shard.links = append(shard.links, link)
		config.Nodes = append(config.Nodes, link.Address())
	}
	environment, err := config.Environment()
	if err != nil {
		return nil, err
	}
	shard.process = &rig.Process{Path: w.config.Self, Env: []string{environment}, LogPath: filepath.Join(w.config.Dir, shard.name+".log")}
	w.later(shard.kill)
	return shard, nil
}

// start runs the shard under a new mission.
func (a *arenaShard) start(ctx context.Context) error {
	if err := a.process.Start(); err != nil {
		return err
	}
	return a.process.Await(ctx, func() error {
		control, err := rpc.Dial("tcp", a.address)
		a.control.Store(control)
		return err
	})
}

func (a *arenaShard) kill() {
	control := a.control.Swap(nil)
	a.process.Kill()
	if control != nil {
		_ = control.Close() // its peer is gone
	}
}

func (a *arenaShard) setLinks(fault rig.Fault) {
	for _, link := range a.links {
		link.Set(fault)
	}
}

// ask makes one request of a game server. It waits for one that is frozen.
func ask(ctx context.Context, control *rpc.Client, method string, request gameserver.Request) (gameserver.Reply, error) {
	if control == nil {
		return gameserver.Reply{}, errors.New("the shard is dead")
	}
	var reply gameserver.Reply
	select {
	case call := <-control.Go("Game."+method, request, &reply, nil).Done:
		return reply, call.Error
	case <-ctx.Done():
		return gameserver.Reply{}, ctx.Err()
	}
}
