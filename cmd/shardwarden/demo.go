package main

import (
	"context"
	"errors"

	"github.com/shardwarden/shardwarden/internal/cli/demo"
)

type demoCommand struct {
	Redis string `help:"Use this Redis. The demo deletes its keys afterwards. Default: start a redis-server if one is installed, or else use memory, as --watch always does." placeholder:"URL"`
	Watch bool   `help:"Keep a simulated game running until Ctrl-C, and print the address of the console."`
	output
}

func (c *demoCommand) Run(ctx context.Context) error {
	if c.Watch {
		return demo.Watch(ctx, c.Redis, c.printAddresses)
	}
	var lines []demo.Line
	err := demo.Run(ctx, c.Redis, func(line demo.Line) {
		if len(lines) == 0 || lines[len(lines)-1].Scene != line.Scene {
			if len(lines) > 0 {
				c.say("")
			}
			c.say("%s", line.Scene)
		}
		lines = append(lines, line)
		if line.Wanted == "" {
			c.say("  %-5s %-28s %s", line.Actor, line.Did, line.Got)
		} else {
			c.say("  %-5s %-28s WRONG: %s; wanted %s", line.Actor, line.Did, line.Got, line.Wanted)
		}
	})
	if err != nil && (!c.JSON || !errors.Is(err, demo.ErrWrong)) {
		return err
	}
	c.say("")
	c.say("Every answer was right. To see a running game in the console, add --watch.")
	if err != nil {
		return errors.Join(errReported, c.emit(map[string]any{"ok": false, "lines": lines}))
	}
	return c.emit(map[string]any{"lines": lines})
}

func (c *demoCommand) printAddresses(addresses []string) error {
	console := "http://" + addresses[0] + "/"
	c.say("Three nodes are serving a simulated game, in which a few players cheat.")
	c.say("")
	c.say("  Console   %s", console)
	c.say("  Commands  shardwarden top --server %s", addresses[0])
	c.say("")
	c.say("Press Ctrl-C to stop. Nothing is left behind.")
	return c.emit(map[string]any{"console": console, "nodes": addresses})
}
