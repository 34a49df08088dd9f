package main

import (
	"cmp"
	"context"

	"github.com/shardwarden/shardwarden/api"
)

type checkCommand struct {
	RPC          rpcRef `arg:"" help:"The RPC: Module.Name, or an id." name:"rpc-id"`
	Shard        string `default:"cli" help:"The shard that received the call."`
	Side         string `default:"server" help:"The side that received the call: server or client."`
	Singleplayer bool   `help:"The call is from a singleplayer game."`
	CallID       string `help:"A unique id for the call. A retry with the same id is not counted twice." name:"call-id"`
	Method       string `help:"The method, for an RPC id that several methods share."`

	Identity string   `group:"Sender" help:"The identity of the player who sent the call."`
	Player   string   `group:"Sender" help:"The identity of the sender's character. Default: --identity."`
	Dead     bool     `group:"Sender" help:"The sender's character is dead."`
	Position position `group:"Sender" help:"The position of the sender's character." placeholder:"X,Y,Z"`

	Target         string   `group:"Target" help:"The target's id."`
	Kinds          []string `group:"Target" help:"The target's class and its ancestor classes." placeholder:"KIND"`
	Owner          string   `group:"Target" help:"The identity of the player who is the target, or who carries it."`
	TargetPosition position `group:"Target" help:"The target's position." placeholder:"X,Y,Z"`
	remote
}

func (c *checkCommand) Run(ctx context.Context) error {
	id, err := c.rpcID(ctx, c.RPC)
	if err != nil {
		return err
	}
	call := &api.Call{
		RpcId: id, Side: c.Side, Singleplayer: c.Singleplayer, CallId: c.CallID, Method: c.Method,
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
