package main

import (
	"context"

	"github.com/shardwarden/shardwarden/api"
)

type rangeCommand struct {
	Suggest  rangeSuggestCommand  `cmd:"" help:"Print a free range, and take nothing."`
	Allocate rangeAllocateCommand `cmd:"" help:"Give a module a free range, in one step."`
}

type rangeWish struct {
	Size int32 `default:"100" help:"How many ids."`
	From int32 `help:"The lowest id that will do. By default, the module's name decides where the search starts." placeholder:"ID"`
	remote
}

// rangeLine is ready to be pasted into a manifest.
const rangeLine = "range: {min: %d, max: %d}"

type rangeSuggestCommand struct {
	Module string `arg:"" optional:"" help:"The module that it is for."`
	rangeWish
}

func (c *rangeSuggestCommand) Run(ctx context.Context) error {
	reply := &api.SuggestRangeResponse{}
	if err := c.call(ctx, "/v1/ranges/suggest", &api.SuggestRangeRequest{Module: c.Module, Size: c.Size, From: c.From}, reply); err != nil {
		return err
	}
	c.say(rangeLine, reply.GetMin(), reply.GetMax())
	c.sayIfStale(reply.GetStale())
	return nil
}

type rangeAllocateCommand struct {
	Module string `arg:"" help:"The module. If its range is large enough, it keeps that."`
	rangeWish
}

func (c *rangeAllocateCommand) Run(ctx context.Context) error {
	reply := &api.AllocateRangeResponse{}
	if err := c.call(ctx, "/v1/ranges/allocate", &api.AllocateRangeRequest{Module: c.Module, Size: c.Size, From: c.From}, reply); err != nil {
		return err
	}
	c.say(rangeLine, reply.GetMin(), reply.GetMax())
	return nil
}
