package main

import (
	"cmp"
	"context"

	"github.com/shardwarden/shardwarden/api"
)

type checkCommand struct {
	RPC          int32  `arg:"" help:"The RPC's id." name:"rpc-id"`
	Shard        string `default:"cli" help:"The shard that received the call."`
	Side         string `default:"server" help:"Where it was received: server or client."`
	Singleplayer bool   `help:"The game is singleplayer."`
	CallID       string `help:"Makes a retry safe." name:"call-id"`
	Method       string `help:"Which of the calls that share the id it is."`

	Identity string    `group:"Sender" help:"Who sent it."`
	Player   string    `group:"Sender" help:"Identity of the sender's character, if not the same."`
	Dead     bool      `group:"Sender" help:"That character is dead."`
	Position []float64 `group:"Sender" help:"Where it is." placeholder:"X,Y,Z"`

	Target         string    `group:"Target" help:"The target's id."`
	Kinds          []string  `group:"Target" help:"Its class and ancestors." placeholder:"KIND"`
	Owner          string    `group:"Target" help:"The player that it is, or that carries it."`
	TargetPosition []float64 `group:"Target" help:"Where it is." placeholder:"X,Y,Z"`
	remote
}

func (c *checkCommand) Run(ctx context.Context) error {
	call := &api.Call{
		RpcId: c.RPC, Side: c.Side, Singleplayer: c.Singleplayer, CallId: c.CallID, Method: c.Method,
		Sender: &api.Sender{Identity: c.Identity, Player: &api.Player{Identity: cmp.Or(c.Player, c.Identity), Alive: !c.Dead, Position: c.Position}},
		Target: &api.Target{Id: c.Target, Kinds: c.Kinds, Owner: c.Owner, Position: c.TargetPosition},
	}
	reply := &api.CheckResponse{}
	if err := c.invoke(ctx, &api.CheckRequest{Shard: c.Shard, Calls: []*api.Call{call}}, reply); err != nil {
		return err
	}
	for _, verdict := range reply.GetVerdicts() {
		switch {
		case verdict.GetDegraded():
			c.say("accepted, degraded: %s", verdict.GetMessage())
		case verdict.GetShadow() != nil:
			c.say("accepted in shadow; would be refused, %s: %s", verdict.GetShadow().GetReason(), verdict.GetShadow().GetMessage())
		case verdict.GetAccepted():
			c.say("accepted")
		default:
			c.say("refused, %s: %s", verdict.GetReason(), verdict.GetMessage())
			return errReported
		}
	}
	return nil
}
