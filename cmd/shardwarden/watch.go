package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
)

const longestTailWait = 8 * time.Second

type watchCommand struct {
	Kind    []string `group:"Filters" help:"Only these: refusal, shadow, payload_failure, connect, move, missed_handover, disconnect, mission_finish, clear or abuse."`
	Player  string   `group:"Filters" help:"Only this identity or alias."`
	Shard   string   `group:"Filters" help:"Only this shard."`
	RPC     string   `group:"Filters" help:"Only this RPC: Module.Name, or an id." name:"rpc"`
	Reason  string   `group:"Filters" help:"Only this reason, such as too_far."`
	Backlog int32    `default:"10" help:"How many of the latest entries to begin with, up to 1000."`
	Count   uint     `help:"Stop after this many entries. Default: never."`
	remote

	shown uint
}

func (c *watchCommand) Run(ctx context.Context) error {
	request := &api.TailRequest{
		Kinds: strings.Join(c.Kind, ","), Player: c.Player, Shard: c.Shard, Rpc: c.RPC, Reason: c.Reason,
		Backlog: c.Backlog, WaitMs: int32(min(longestTailWait, c.Timeout/2).Milliseconds()), //nolint:gosec // capped
	}
	for away := false; ctx.Err() == nil; {
		reply, err := c.tail(ctx, request)
		failure, _ := errors.AsType[*api.Error](err)
		switch {
		case ctx.Err() != nil:
		case err == nil:
			if more, err := c.print(reply); err != nil || !more {
				return err
			}
			request.Cursor, away = reply.GetCursor(), false
		case request.GetCursor() == "" || failure.GetCode() != api.CodeUnavailable:
			return err
		default: // the cursor outlasts a restart of the node
			if !away {
				fmt.Fprintln(os.Stderr, "shardwarden: trying again:", plain(failure.GetMessage()))
			}
			away = true
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
		}
	}
	return nil
}

func (c *watchCommand) tail(ctx context.Context, request *api.TailRequest) (*api.TailResponse, error) {
	answer, err := c.fetch(ctx, http.MethodPost, "/v1/activity/tail", wirejson.Request(request))
	if err != nil {
		return nil, err
	}
	reply := &api.TailResponse{}
	return reply, httpclient.DecodeReply(answer, reply)
}

// print writes a line for each entry, and reports whether more are wanted.
func (c *watchCommand) print(reply *api.TailResponse) (more bool, _ error) {
	if reply.GetMissed() {
		fmt.Fprintln(os.Stderr, "shardwarden: some entries were missed: they came faster than they were read")
	}
	for _, entry := range reply.GetEntries() {
		if !c.JSON {
			c.say("%s  %-15s  %s  %s  %s", entry.GetAt(), entry.GetKind(), cmp.Or(entry.GetShard(), "-"), cmp.Or(entry.GetIdentity(), "-"), whatHappened(entry))
		} else if err := printJSON(wirejson.Reply(entry, nil)); err != nil {
			return false, err
		}
		if c.shown++; c.shown == c.Count {
			return false, nil
		}
	}
	return true, nil
}

func whatHappened(entry *api.Activity) string {
	if entry.GetReason() == "" || entry.GetKind() == "abuse" {
		return entry.GetMessage()
	}
	return fmt.Sprintf("%s %s x%d: %s", rpcOf(entry), entry.GetReason(), entry.GetCount(), detailOf(entry, entry.GetMessage()))
}
