package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/cli/load"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	maxBenchCallers = 100_000
	maxBenchPlayers = 5_000_000
	defaultCallers  = 64
	// fixedRateCallers is high enough that a fixed rate does not wait for a free caller.
	fixedRateCallers = 1024
)

type benchCommand struct {
	RPC      rpcRef `help:"The client_to_server RPC to check: Module.Name, or an id. Default: the RPC of the module ShardwardenBench." name:"rpc" xor:"rpc"`
	Register bool   `help:"Register the module ShardwardenBench first. It stays in the registry." xor:"rpc"`
	Shard    string `help:"The shard name to use, which must contain the word bench. Default: bench- followed by random letters."`

	Duration time.Duration `default:"10s" group:"Load" help:"How long to measure."`
	WarmUp   time.Duration `default:"2s" group:"Load" help:"How long to run before measuring."`
	Rate     int           `group:"Load" help:"Send this many checks a second, to measure latency. Default: as many as possible, to measure throughput."`
	Callers  int           `group:"Load" help:"Number of concurrent callers, each with one request in flight. Default: 64, or 1024 with --rate."`
	Batch    int           `default:"1" group:"Load" help:"Checks in each request."`
	Players  int           `default:"50000" group:"Load" help:"Number of players to pick from at random, named bench-player-N."`
	Targets  int           `default:"20" group:"Load" help:"Number of targets to pick from at random."`
	remote
}

// Validate is called by kong.
func (c *benchCommand) Validate() error {
	switch {
	case c.Duration <= 0 || c.WarmUp < 0:
		return errors.New("--duration must be positive, and --warm-up not negative")
	case c.Rate < 0:
		return errors.New("--rate must not be negative")
	case c.Callers < 0 || c.Callers > maxBenchCallers:
		return fmt.Errorf("--callers must be from 1 to %d", maxBenchCallers)
	case c.Batch < 1 || c.Batch > registry.MaxCalls:
		return fmt.Errorf("--batch must be from 1 to %d", registry.MaxCalls)
	case min(c.Players, c.Targets) < 1 || max(c.Players, c.Targets) > maxBenchPlayers:
		return fmt.Errorf("--players and --targets must be from 1 to %d", maxBenchPlayers)
	case c.Shard != "" && !strings.Contains(c.Shard, "bench"):
		return errors.New(`--shard must hold the word "bench": to speak as a real shard would finish its mission and clear its players`)
	default:
		return c.remote.Validate()
	}
}

func (c *benchCommand) Run(ctx context.Context) error {
	if c.Shard == "" {
		c.Shard = "bench-" + rand.Text()[:8]
	}
	credentials, err := c.credentials()
	if err != nil {
		return err
	}
	shard, err := client.New(ctx, client.Config{
		Servers: c.servers(), Shard: c.Shard, Timeout: c.Timeout, Logger: slog.New(slog.DiscardHandler),
		Token: credentials.Token, TLS: credentials.TLS, AllowCleartext: credentials.AllowCleartext,
	})
	if err != nil {
		return err
	}
	defer shard.Close()
	def, err := c.definition(ctx, shard)
	if err != nil {
		return err
	}
	plan := load.Plan{Callers: cmp.Or(c.Callers, defaultCallers), Batch: c.Batch, Players: c.Players, Targets: c.Targets, Rate: c.Rate, Length: c.WarmUp}
	if c.Rate > 0 {
		plan.Callers = cmp.Or(c.Callers, fixedRateCallers)
	}
	notify("checking %s (%d) as shard %s, with %s, through one node", def.FullName(), def.ID, c.Shard, count(plan.Callers, "caller", "callers"))
	if def.MinIntervalMS == 0 {
		notify("it has no interval, so the client judges it alone and the cluster gets no load")
	}
	if def.MinIntervalMS > 0 && !def.ClusterDecides() {
		notify("the store judges each check here; a shard with local stays would judge them in process")
	}
	if def.SurvivesDisconnect {
		notify("its intervals survive a disconnect, so they stay in the store until they close")
	}
	check := load.Through(shard, def)
	plan.Run(ctx, check) // the warm-up

	var before load.Result
	plan.Length = c.Duration
	plan.Progress = func(now load.Result) {
		perSecond := float64(now.Judged-before.Judged) / (now.Took - before.Took).Seconds()
		notify("%5v  %8.0f checks/s  %d failed", now.Took.Round(time.Second), perSecond, now.Failed)
		before = now
	}
	result := plan.Run(ctx, check)
	// An interrupted run clears its players too.
	if _, err := shard.FinishMission(context.WithoutCancel(ctx)); err != nil {
		notify("the players stay until the shard times out: %v", err)
	}
	return c.report(result, plan.Held(result))
}

func (c *benchCommand) definition(ctx context.Context, shard *client.Client) (registry.Definition, error) {
	if c.Register {
		if _, err := shard.Apply(ctx, load.Manifest, registry.ApplyOptions{}); err != nil {
			return registry.Definition{}, err
		}
	}
	named, err := c.rpcID(ctx, c.RPC)
	if err != nil {
		return registry.Definition{}, err
	}
	id := cmp.Or(named, load.RPC.ID)
	def, registered := shard.Definition(id)
	switch {
	case named == 0 && def.Module != load.RPC.Module:
		return def, fmt.Errorf("there is no RPC to check: name one with --rpc, or add the module %s with --register", load.RPC.Module)
	case !registered:
		return def, fmt.Errorf("id %d has no definition", id)
	case def.Direction != registry.ClientToServer:
		return def, fmt.Errorf("%s is %s; bench needs one that is %s", def.FullName(), def.Direction, registry.ClientToServer)
	default:
		return def, nil
	}
}

func (c *benchCommand) report(result load.Result, ok bool) error {
	c.table([][]string{
		{"CHECKS/S", "P50", "P99", "P99.9", "ACCEPTED", "FAILED"},
		{
			fmt.Sprintf("%.0f", result.PerSecond()), result.P50.String(), result.P99.String(), result.P999.String(),
			fmt.Sprintf("%.1f%%", 100*result.AcceptedShare()), strconv.Itoa(result.Failed),
		},
	})
	milliseconds := func(latency time.Duration) float64 { return float64(latency.Microseconds()) / 1000 }
	err := c.emit(map[string]any{
		"ok": ok, "seconds": result.Took.Seconds(), "checks": result.Judged, "checks_per_second": result.PerSecond(),
		"accepted_share": result.AcceptedShare(), "failed": result.Failed, "skipped": result.Skipped,
		"p50_ms": milliseconds(result.P50), "p99_ms": milliseconds(result.P99), "p999_ms": milliseconds(result.P999),
	})
	switch {
	case ok:
	case result.Failed > 0:
		notify("shardwarden: %s failed; the first: %v", count(result.Failed, "check", "checks"), result.FirstFailure)
	case result.Judged == 0:
		notify("shardwarden: no check was judged")
	default:
		notify("shardwarden: the rate was not held")
	}
	if err == nil && !ok {
		return errReported
	}
	return err
}
