package main

import (
	"runtime"

	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/shared/version"
)

type versionCommand struct {
	output
}

func (c *versionCommand) Run() error {
	c.say("shardwarden %s (data format %d, %s, %s/%s)", version.String(), fsm.NewestFormat(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return c.emit(map[string]any{"version": version.String(), "format": fsm.NewestFormat(), "go": runtime.Version()})
}
