// Command shardwarden-chaos runs a real cluster on loopback, injects faults, and
// judges whether every guarantee held.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/shardwarden/shardwarden/internal/test/chaos"
	"github.com/shardwarden/shardwarden/internal/test/chaos/gameserver"
	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/internal/test/chaos/timeline"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

type options struct {
	Seed   uint64        `help:"Decides the order, victims and lengths of the faults. Default: random." placeholder:"N"`
	Faults int           `default:"${kindCount}" help:"How many faults to inject. Every kind is used once before any is repeated."`
	Limit  time.Duration `default:"30m" help:"Stop injecting faults after this long."`
	Only   []string      `enum:"${kinds}" help:"Inject only these kinds of fault: ${enum}." placeholder:"KIND"`
	Report string        `default:"chaos.html" help:"Where to write the run's timeline, as an HTML page."`
	Binary string        `help:"The shardwarden command. Default: the one beside this program, or on PATH." placeholder:"FILE"`
}

func main() {
	gameserver.RunIfAsked()
	os.Exit(run())
}

func run() int {
	var o options
	vars := kong.Vars{"kinds": strings.Join(chaos.Kinds(), ", "), "kindCount": strconv.Itoa(len(chaos.Kinds()))}
	parser := kong.Must(&o, kong.Name("shardwarden-chaos"), vars,
		kong.Description("Runs three nodes, Redis and NATS on loopback, injects faults, and judges whether every guarantee held. Needs redis-server."))
	if _, err := parser.Parse(os.Args[1:]); err != nil {
		parser.Errorf("%v", err)
		return exitUsage
	}
	o.Seed = cmp.Or(o.Seed, 1+rand.Uint64N(1_000_000)) //nolint:gosec // a seed need not be secret
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err := o.run(ctx)
	if ctx.Err() != nil {
		fmt.Println("Interrupted; everything was stopped and removed.")
		return exitInterrupted
	}
	if err != nil {
		parser.Errorf("%v", err)
		return exitFailed
	}
	return 0
}

func (o *options) run(ctx context.Context) error {
	binary, err := o.findBinary()
	if err != nil {
		return err
	}
	if _, err := rig.RedisServer(); err != nil {
		return fmt.Errorf("%w; install it, or name it in $REDIS_SERVER", err)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "shardwarden-chaos-")
	if err != nil {
		return err
	}
	fmt.Printf("Seed %d, %d faults\n", o.Seed, o.Faults)
	count := 0
	h, runErr := chaos.Run(ctx, chaos.Config{
		Binary: binary, Self: self, Dir: dir, Seed: o.Seed, Faults: o.Faults, Limit: o.Limit, Kinds: o.Only,
		OnFault: func(fault history.Fault) {
			count++
			fmt.Printf("%4d  %6.1f s  %-19s %s\n", count, fault.Start.Seconds(), fault.Kind, fault.Detail)
		},
		OnSkip: func(kind string, why error) { fmt.Printf("Skipping %s: %v\n", kind, why) },
	})
	if ctx.Err() != nil {
		return os.RemoveAll(dir)
	}

	findings := h.Judge()
	violations := summarize(h, findings)
	runErr = errors.Join(runErr, create(o.Report, func(file *os.File) error { return timeline.Write(file, o.Seed, h, findings, runErr) }))
	fmt.Printf("Timeline: %s\n", o.Report)
	if runErr == nil && violations == 0 {
		fmt.Println("Every guarantee held.")
		return os.RemoveAll(dir)
	}
	return errors.Join(
		fmt.Errorf("seed %d failed, with %d violations; the logs, data and history are in %s", o.Seed, violations, dir), runErr,
		create(filepath.Join(dir, "history.json"), func(file *os.File) error { return json.NewEncoder(file).Encode(h) }))
}

func (o *options) findBinary() (string, error) {
	if o.Binary != "" {
		return exec.LookPath(o.Binary)
	}
	if self, err := os.Executable(); err == nil {
		if beside, err := exec.LookPath(filepath.Join(filepath.Dir(self), "shardwarden")); err == nil {
			return beside, nil
		}
	}
	path, err := exec.LookPath("shardwarden")
	if err != nil {
		return "", errors.New("found no shardwarden command; build both with make build, or name it with --binary")
	}
	return path, nil
}

func summarize(h *history.History, findings []history.Finding) (violations int) {
	const row = "%-44v %9v %10v %9v\n"
	fmt.Printf("\n"+row, "GUARANTEE", "JUDGED", "VIOLATIONS", "EXPLAINED")
	for _, finding := range findings {
		fmt.Printf(row, finding.Guarantee, finding.Judged, finding.Violations, finding.Explained)
		for _, example := range finding.Examples {
			fmt.Println("  " + example)
		}
		violations += finding.Violations
	}
	fmt.Printf("\n%d faults, %d spells of leadership, %d stalls of this machine.\n", len(h.Faults), len(h.Leaders), len(h.Stalls))
	fmt.Println("Explained: an exception of that guarantee applied, such as Redis losing writes or a missed hand-over.")
	return violations
}

func create(path string, write func(*os.File) error) error {
	file, err := os.Create(path) //nolint:gosec // the user chooses the path
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
