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

// localShards is how many game servers use local stays. One more has the store decide.
const localShards = 3

// A gameServer is a shard in its own process, with its own proxy to each node.
type gameServer struct {
	name    string
	local   bool
	process *rig.Process
	address string
	links   []*rig.Proxy
	// control sends requests to the process. It is nil while the shard is dead.
	control atomic.Pointer[rpc.Client]
	// downIn is the latest fault that hit it.
	downIn atomic.Pointer[activeFault]
}

// down reports whether a fault keeps the shard from working.
func (g *gameServer) down() bool { return g.downIn.Load().inForce() }

func (e *environment) startGameServers(ctx context.Context) error {
	for i := range localShards + 1 {
		shard, err := e.newGameServer(ctx, i)
		if err != nil {
			return err
		}
		e.gameServers = append(e.gameServers, shard)
		if err := shard.start(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (e *environment) newGameServer(ctx context.Context, number int) (*gameServer, error) {
	ports, err := e.reservePorts()
	if err != nil {
		return nil, err
	}
	shard := &gameServer{name: "store-1", local: number < localShards, address: ports.Address(0)}
	if shard.local {
		shard.name = fmt.Sprint("local-", number+1)
	}
	config := gameserver.Config{
		Listen: shard.address, Shard: shard.name, Local: shard.local, PingID: pingID,
		Timeout: clientTimeout, NodeTimeout: nodeTimeout, HeartbeatInterval: heartbeatInterval,
	}
	config.Token, err = e.nodes[0].ShardToken(ctx, shard.name)
	if err != nil {
		return nil, err
	}
	for i := range e.nodes {
		n := e.nodes[(number+i)%len(e.nodes)] // each shard begins with another node
		link, err := e.proxy("127.0.0.1:0", n.grpc.Address())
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
	shard.process = &rig.Process{Path: e.config.Self, Env: []string{environment}, LogPath: filepath.Join(e.config.Dir, shard.name+".log")}
	e.onClose(shard.kill)
	return shard, nil
}

// start runs the shard under a new mission.
func (g *gameServer) start(ctx context.Context) error {
	if err := g.process.Start(); err != nil {
		return err
	}
	return g.process.Await(ctx, func() error {
		control, err := rpc.Dial("tcp", g.address)
		g.control.Store(control)
		return err
	})
}

func (g *gameServer) kill() {
	control := g.control.Swap(nil)
	g.process.Kill()
	if control != nil {
		_ = control.Close() // its peer is gone
	}
}

func (g *gameServer) setLinks(fault rig.Fault) {
	for _, link := range g.links {
		link.Set(fault)
	}
}

// ask makes one request of a game server. If that is frozen, it waits until the server resumes.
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
