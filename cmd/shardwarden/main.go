// Command shardwarden runs a node, and talks to one.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

type commands struct {
	Config string `help:"YAML file of flags. The command line comes first, then SHARDWARDEN_* variables, then this file." placeholder:"FILE"`

	Demo  demoCommand  `cmd:"" help:"Start three nodes and play two shards against them."`
	Init  initCommand  `cmd:"" help:"Write a cluster secret, a first admin token and a config."`
	Serve serveCommand `cmd:"" help:"Run a node."`

	Apply applyCommand `cmd:"" help:"Register a manifest, whole or not at all."`
	List  listCommand  `cmd:"" help:"Show the registry."`
	Check checkCommand `cmd:"" help:"Have one call judged. An accepted call opens its interval."`
	Bench benchCommand `cmd:"" help:"Load a cluster with checks, and measure throughput and latency."`

	Mods    modCommands     `embed:""`
	DayZ    dayzCommands    `embed:""`
	Explain explainCommands `embed:""`

	Cluster clusterCommand `cmd:"" help:"See and change the members."`
	Doctor  doctorCommand  `cmd:"" help:"Check the cluster, Redis, NATS and the shards, and say what to do."`
	Ping    pingCommand    `cmd:"" help:"Succeed if a node answers. Needs no token."`
	Backup  backupCommand  `cmd:"" help:"Save the registry to a file, or inspect one."`
	Restore restoreCommand `cmd:"" help:"Replace the registry with a backup's."`

	Token  tokenCommand  `cmd:"" help:"Create, list and revoke tokens."`
	Secret secretCommand `cmd:"" help:"Make a cluster secret."`
	Audit  auditCommand  `cmd:"" help:"Show who changed the registry, tokens, members and players."`

	Completion completionCommand `cmd:"" help:"Print the completion script for a shell."`
	Version    versionCommand    `cmd:"" help:"Print the version."`
}

// errReported fails a command that has already said why.
var errReported = errors.New("already reported")

func main() {
	os.Exit(run(os.Args[1:]))
}

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	settings := &settings{}
	parser := newParser(ctx, settings)
	if len(args) > 0 && args[0] == completeWord {
		complete(parser.Model.Node, args[1:])
		return 0
	}
	if len(args) == 0 {
		parser.Stdout, parser.Exit = os.Stderr, func(int) {}
		_, _ = parser.Parse([]string{"--help"}) // prints the help, then misses the command
		return exitUsage
	}

	err := settings.load(parser.Model.Node, args)
	var command *kong.Context
	if err == nil {
		command, err = parser.Parse(args)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "shardwarden: %s (see --help)\n", plain(redact(err.Error())))
		return exitUsage
	}
	if err := command.Run(); err != nil {
		reportError(err, wantsJSON(command))
		return exitFailed
	}
	return 0
}

func wantsJSON(command *kong.Context) bool {
	for _, flag := range command.Flags() {
		if flag.Name == "json" {
			return flag.Target.Bool()
		}
	}
	return false
}
