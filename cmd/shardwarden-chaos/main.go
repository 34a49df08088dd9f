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
	Seed       uint64        `help:"Decides the order, victims and lengths of the faults. Default: random." placeholder:"N"`
	Faults     int           `default:"${kindCount}" help:"How many faults to inject. Every kind is used once before any is repeated."`
	Runs       int           `default:"1" help:"How many runs to make, each with the next seed, a new cluster and that many faults. Their results are added up."`
	OneAtATime bool          `help:"Let no two faults overlap." name:"one-at-a-time"`
	Limit      time.Duration `default:"30m" help:"Stop injecting faults after this long."`
	Only       []string      `enum:"${kinds}" help:"Inject only these kinds of fault: ${enum}." placeholder:"KIND"`
	Report     string        `default:"chaos.html" help:"Where to write the run's timeline, as an HTML page. With several runs, each name gets its seed."`
	Binary     string        `help:"The shardwarden command. Default: the one beside this program, or on PATH." placeholder:"FILE"`
}

// Validate is called by kong.
func (o *options) Validate() error {
	if o.Runs < 1 {
		return errors.New("--runs must be at least 1")
	}
	return nil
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
		fmt.Println("Interrupted; everything of this run was stopped and removed.")
		if err != nil { // an earlier seed has failed, and kept its files
			parser.Errorf("%v", err)
		}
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
	started := time.Now()
	var total summary
	var failures error
	for seed := o.Seed; len(total.seeds) < o.Runs; seed++ {
		left := o.Limit - time.Since(started)
		if left <= 0 && seed != o.Seed {
			break
		}
		config := chaos.Config{Binary: binary, Self: self, Seed: seed, Faults: o.Faults, Limit: left, Kinds: o.Only, OneAtATime: o.OneAtATime}
		failures = errors.Join(failures, o.runSeed(ctx, config, &total))
		if ctx.Err() != nil {
			return failures
		}
	}
	if o.Runs > 1 {
		fmt.Println(total.markdown(time.Since(started)))
	}
	if failures == nil {
		fmt.Println("Every guarantee held.")
	}
	return failures
}

// runSeed makes one run, and adds it to total even if it fails.
func (o *options) runSeed(ctx context.Context, config chaos.Config, total *summary) error {
	total.seeds = append(total.seeds, config.Seed)
	dir, err := os.MkdirTemp("", "shardwarden-chaos-")
	if err != nil {
		return err
	}
	fmt.Printf("Seed %d, %d faults\n", config.Seed, config.Faults)
	count := 0
	config.Dir = dir
	config.OnFault = func(fault history.Fault) {
		count++
		fmt.Printf("%4d  %6.1f to %6.1f s  %-19s %s\n", count, fault.Start.Seconds(), fault.End.Seconds(), fault.Kind, fault.Detail)
	}
	config.OnSkip = func(kind string, why error) { fmt.Printf("Skipping %s: %v\n", kind, why) }
	h, runErr := chaos.Run(ctx, config)
	if ctx.Err() != nil {
		return os.RemoveAll(dir)
	}

	findings := h.Judge()
	total.add(h, findings)
	violations := printFindings(h, findings)
	report := o.reportPath(config.Seed)
	runErr = errors.Join(runErr, create(report, func(file *os.File) error { return timeline.Write(file, config.Seed, h, findings, runErr) }))
	fmt.Printf("Timeline: %s\n\n", report)
	if runErr == nil && violations == 0 {
		return os.RemoveAll(dir)
	}
	return errors.Join(
		fmt.Errorf("seed %d failed, with %d violations; the logs, data and history are in %s", config.Seed, violations, dir), runErr,
		create(filepath.Join(dir, "history.json"), func(file *os.File) error { return json.NewEncoder(file).Encode(h) }))
}

func (o *options) reportPath(seed uint64) string {
	if o.Runs == 1 {
		return o.Report
	}
	extension := filepath.Ext(o.Report)
	return fmt.Sprintf("%s-%d%s", strings.TrimSuffix(o.Report, extension), seed, extension)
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

func create(path string, write func(*os.File) error) error {
	file, err := os.Create(path) //nolint:gosec // the user chooses the path
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
