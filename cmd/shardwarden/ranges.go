package main

import (
	"context"

	"github.com/shardwarden/shardwarden/api"
)

type rangeCommand struct {
	Suggest  rangeSuggestCommand  `cmd:"" help:"Print a free range, without allocating it."`
	Allocate rangeAllocateCommand `cmd:"" help:"Find a free range, and register it for a module."`
}

type rangeFlags struct {
	Size int32 `default:"100" help:"How many ids."`
	From int32 `help:"The lowest acceptable id. By default, the module's name decides where the search starts." placeholder:"ID"`
	remote
}

// rangeLine is ready to be pasted into a manifest.
const rangeLine = "range: {min: %d, max: %d}"

type rangeSuggestCommand struct {
	Module string `arg:"" optional:"" help:"The module that the range is for."`
	rangeFlags
}

func (c *rangeSuggestCommand) Run(ctx context.Context) error {
	reply := &api.SuggestRangeResponse{}
	if err := c.invoke(ctx, &api.SuggestRangeRequest{Module: c.Module, Size: c.Size, From: c.From}, reply); err != nil {
		return err
	}
	c.say(rangeLine, reply.GetMin(), reply.GetMax())
	c.sayIfStale(reply.GetStale())
	return nil
}

type rangeAllocateCommand struct {
	Module string `arg:"" help:"The module. If it already has a range that is large enough, it keeps that range."`
	rangeFlags
}

func (c *rangeAllocateCommand) Run(ctx context.Context) error {
	reply := &api.AllocateRangeResponse{}
	if err := c.invoke(ctx, &api.AllocateRangeRequest{Module: c.Module, Size: c.Size, From: c.From}, reply); err != nil {
		return err
	}
	c.say(rangeLine, reply.GetMin(), reply.GetMax())
	return nil
}
