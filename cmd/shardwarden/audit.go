package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/shardwarden/shardwarden/api"
)

type auditCommand struct {
	Action string `help:"Only actions that start so: registry, module, player, token, member, backup or format, or one such as token.revoke."`
	Limit  int32  `default:"100" help:"How many of the latest entries to show."`
	remote
}

func (c *auditCommand) Run(ctx context.Context) error {
	reply := &api.AuditResponse{}
	if err := c.invoke(ctx, &api.AuditRequest{Limit: c.Limit, Action: c.Action}, reply); err != nil {
		return err
	}
	rows := [][]string{{"WHEN", "WHO", "FROM", "ACTION", "DETAIL"}}
	for _, entry := range slices.Backward(reply.GetEntries()) { // the newest ends up beside the prompt
		rows = append(rows, []string{entry.GetAt(), entry.GetBy(), cmp.Or(entry.GetFrom(), "-"), entry.GetAction(), entry.GetDetail()})
	}
	c.table(rows)
	c.sayIfStale(reply.GetStale())
	return nil
}
