package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/cli/load"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	maxBenchCallers, maxBenchPlayers = 100_000, 5_000_000
	// pacedCallers keeps a fixed rate from waiting for a free caller.
	closedCallers, pacedCallers = 64, 1024
)

type benchCommand struct {
	RPC      int32  `help:"Check this client_to_server RPC. Default: that of the module ShardwardenBench." name:"rpc" placeholder:"ID" xor:"rpc"`
	Register bool   `help:"Register that module first. It stays in the registry." xor:"rpc"`
	Shard    string `help:"The shard to speak as. Its name must hold the word bench. Default: bench- and random letters."`

	Duration time.Duration `default:"10s" group:"Load" help:"How long to measure."`
	WarmUp   time.Duration `default:"2s" group:"Load" help:"How long to run before that."`
	Rate     int           `group:"Load" help:"Checks a second, to measure latency. Default: as many as the callers can ask, to measure throughput."`
	Callers  int           `group:"Load" help:"Each waits for its answer. Default: 64, or 1024 with --rate."`
	Batch    int           `default:"1" group:"Load" help:"Checks that a caller asks for at once."`
	Players  int           `default:"50000" group:"Load" help:"Identities to draw from, named bench-player-N."`
	Targets  int           `default:"20" group:"Load" help:"Targets to draw from."`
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
		Servers: []string{c.Server}, Shard: c.Shard, Timeout: c.Timeout, Logger: slog.New(slog.DiscardHandler),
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
	plan := load.Plan{Callers: c.Callers, Batch: c.Batch, Players: c.Players, Targets: c.Targets, Rate: c.Rate, Length: c.WarmUp}
	if c.Callers == 0 {
		if plan.Callers = closedCallers; c.Rate > 0 {
			plan.Callers = pacedCallers
		}
	}
	progress("checking %s (%d) as shard %s, with %s, through one node", def.FullName(), def.ID, c.Shard, count(plan.Callers, "caller", "callers"))
	if def.MinIntervalMS == 0 {
		progress("it has no interval, so the client judges it alone and the cluster gets no load")
	}
	if def.MinIntervalMS > 0 && !def.ClusterDecides() {
		progress("the store judges each check here; a shard with local stays would judge them in process")
	}
	if def.SurvivesDisconnect {
		progress("its intervals survive a disconnect, so they stay in the store until they close")
	}
	check := load.Through(shard, def)
	plan.Run(ctx, check)

	var before load.Result
	plan.Length, plan.Progress = c.Duration, func(now load.Result) {
		progress("%5v  %8.0f checks/s  %d failed", now.Took.Round(time.Second), float64(now.Judged-before.Judged)/(now.Took-before.Took).Seconds(), now.Failed)
		before = now
	}
	result := plan.Run(ctx, check)
	// An interrupted run clears its players too.
	if _, err := shard.FinishMission(context.WithoutCancel(ctx)); err != nil {
		progress("the players stay until the shard times out: %v", err)
	}
	return c.report(result, plan.Held(result))
}

func (c *benchCommand) definition(ctx context.Context, shard *client.Client) (registry.Definition, error) {
	if c.Register {
		if _, err := shard.Apply(ctx, load.Manifest, registry.ApplyOptions{}); err != nil {
			return registry.Definition{}, err
		}
	}
	id := c.RPC
	if id == 0 {
		id = load.RPC.ID
	}
	def, registered := shard.Definition(id)
	switch {
	case c.RPC == 0 && def.Module != load.RPC.Module:
		return def, fmt.Errorf("there is no RPC to check: name one with --rpc, or add the module %s with --register", load.RPC.Module)
	case !registered:
		return def, fmt.Errorf("id %d has no definition", id)
	case def.Direction != registry.ClientToServer:
		return def, fmt.Errorf("%s is %s; bench needs one that is %s", def.FullName(), def.Direction, registry.ClientToServer)
	default:
		return def, nil
	}
}

func (c *benchCommand) report(result load.Result, held bool) error {
	c.table([][]string{
		{"CHECKS/S", "P50", "P99", "P99.9", "ACCEPTED", "FAILED"},
		{
			fmt.Sprintf("%.0f", result.PerSecond()), result.P50.String(), result.P99.String(), result.P999.String(),
			fmt.Sprintf("%.1f%%", 100*result.AcceptedShare()), strconv.Itoa(result.Failed),
		},
	})
	milliseconds := func(latency time.Duration) float64 { return float64(latency.Microseconds()) / 1000 }
	err := c.emit(map[string]any{
		"ok": held, "seconds": result.Took.Seconds(), "checks": result.Judged, "checks_per_second": result.PerSecond(),
		"accepted_share": result.AcceptedShare(), "failed": result.Failed, "skipped": result.Skipped,
		"p50_ms": milliseconds(result.P50), "p99_ms": milliseconds(result.P99), "p999_ms": milliseconds(result.P999),
	})
	switch {
	case held:
	case result.Failed > 0:
		progress("shardwarden: %s failed; the first: %v", count(result.Failed, "check", "checks"), result.FirstFailure)
	case result.Judged == 0:
		progress("shardwarden: no check was judged")
	default:
		progress("shardwarden: the rate was not held")
	}
	if err == nil && !held {
		return errReported
	}
	return err
}

// progress goes to standard error, which leaves the result alone on standard output.
func progress(format string, args ...any) {
	fmt.Fprintln(os.Stderr, plain(fmt.Sprintf(format, args...)))
}
