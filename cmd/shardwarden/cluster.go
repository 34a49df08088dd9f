package main

import (
	"context"
	"log/slog"
	"strconv"
	"strings"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/cluster"
)

type clusterCommand struct {
	Status   statusCommand   `cmd:"" help:"Show each member's role, health, lag and version."`
	Remove   removeCommand   `cmd:"" help:"Remove a node, unless that would break the quorum. If the node is running, it exits."`
	StepDown stepDownCommand `cmd:"" help:"Make the leader pass leadership to another voter."`
	Recover  recoverCommand  `cmd:"" help:"Turn one stopped node into a cluster of its own, when the quorum is lost for good."`
}

type statusCommand struct {
	remote
}

func (c *statusCommand) Run(ctx context.Context) error {
	reply := &api.ClusterStatusResponse{}
	if err := c.invoke(ctx, &api.ClusterStatusRequest{}, reply); err != nil {
		return err
	}
	rows := [][]string{{"NODE", "ADDRESS", "ROLE", "HEALTH", "LAG", "VERSION"}}
	for _, member := range reply.GetMembers() {
		health := "healthy"
		lag := strconv.FormatUint(member.GetLag(), 10)
		if !member.GetHealthy() {
			health = "unhealthy"
			if member.GetLag() == 0 {
				lag = "-" // it may not have answered
			}
		}
		if member.GetProblem() != "" {
			health += " (" + member.GetProblem() + ")"
		}
		rows = append(rows, []string{member.GetId(), member.GetAddress(), member.GetRole(), health, lag, member.GetVersion()})
	}
	c.table(rows)
	for _, member := range reply.GetMembers() {
		if member.GetProblem() != "" {
			c.say("%s", member.GetProblemDetail())
		}
	}
	if reply.GetLeader() == "" {
		c.say("%s knows of no leader; run: shardwarden doctor", reply.GetNode())
	}
	return nil
}

type removeCommand struct {
	Node string `arg:"" help:"The node's id."`
	remote
}

func (c *removeCommand) Run(ctx context.Context) error {
	if err := c.invoke(ctx, &api.RemoveMemberRequest{Id: c.Node}, &api.RemoveMemberResponse{}); err != nil {
		return err
	}
	c.say("Removed %s.", c.Node)
	return nil
}

type stepDownCommand struct {
	remote
}

func (c *stepDownCommand) Run(ctx context.Context) error {
	reply := &api.StepDownResponse{}
	if err := c.invoke(ctx, &api.StepDownRequest{}, reply); err != nil {
		return err
	}
	c.say("%s leads now.", reply.GetLeader())
	return nil
}

type recoverCommand struct {
	dataFolder
	output
}

func (c *recoverCommand) Run(ctx context.Context) error {
	recovery, err := cluster.Recover(ctx, c.Data, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	view := recovery.State.Registry
	c.say("%s is now a cluster of its own, with %s at revision %d.", recovery.NodeID, count(view.Len(), "definition", "definitions"), view.Revision())
	c.say("Start it with its usual flags.")
	if len(recovery.Dropped) > 0 {
		c.say("To bring back %s, empty their data folders and start them with --join.", strings.Join(recovery.Dropped, ", "))
	}
	return c.emit(map[string]any{
		"node": recovery.NodeID, "cluster_id": recovery.ClusterID, "dropped": append([]string{}, recovery.Dropped...),
		"revision": view.Revision(), "fingerprint": view.Fingerprint(), "definitions": view.Len(),
	})
}
