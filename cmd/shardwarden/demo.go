package main

import (
	"context"
	"errors"

	"github.com/shardwarden/shardwarden/internal/demo"
)

type demoCommand struct {
	Redis string `help:"Use this Redis, under a prefix that is deleted afterwards. Default: a store in memory." placeholder:"URL"`
	output
}

func (c *demoCommand) Run(ctx context.Context) error {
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
	c.say("Every answer was right.")
	if err != nil {
		return errors.Join(errReported, c.emit(map[string]any{"ok": false, "lines": lines}))
	}
	return c.emit(map[string]any{"lines": lines})
}
