package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/examples"
	"github.com/shardwarden/shardwarden/registry"
)

// From examples/arena.yaml.
const (
	fireID      = 24176001
	healID      = 24176002
	openChestID = 24176003

	fireInterval  = 100 * time.Millisecond
	fireTolerance = 30 * time.Millisecond
)

const (
	frameRate = 30
	frameTime = time.Second / frameRate
)

// An arena is two shards that decide for their own players, and the loop that drives
// them. In every tick of it, a fair player and a cheat are shooting.
type arena struct {
	home, away  shard
	dialer      dialer
	fair, cheat fighter
	// recalled lists the stays that a shard was told to end.
	recalled []*client.Player

	ticker *time.Ticker
	// ticks is the shards' clock, so that a machine that stalls refuses no fair shot.
	ticks   atomic.Int64
	slowest time.Duration
}

// A fighter is a player, with a count of their shots.
type fighter struct {
	name              string
	stay              *client.Player
	accepted, refused int
}

func (a *arena) open(ctx context.Context, addresses []string) error {
	a.home.name = "eu-2"
	a.away.name = "us-2"
	for _, one := range []*shard{&a.home, &a.away} {
		var err error
		one.Client, err = client.New(ctx, client.Config{
			Servers:           addresses,
			Shard:             one.name,
			Clock:             func() time.Duration { return time.Duration(a.ticks.Load()) * frameTime },
			OnNotice:          a.notice,
			HeartbeatInterval: 500 * time.Millisecond,
			DialOptions:       []grpc.DialOption{grpc.WithContextDialer(a.dialer.dial)},
			Logger:            slog.New(slog.DiscardHandler),
		})
		if err != nil {
			return fmt.Errorf("shard %s: %w", one.name, err)
		}
		manifest, err := registry.ParseManifest(examples.Arena())
		if err != nil {
			return err
		}
		if _, err := one.Apply(ctx, manifest, registry.ApplyOptions{}); err != nil {
			return err
		}
	}
	a.fair.name = "dana"
	a.cheat.name = "eve"
	a.ticker = time.NewTicker(frameTime)
	a.fair.join(a.home)
	a.cheat.join(a.home)
	return a.until(ctx, func() bool { return arrived(a.fair.stay) && arrived(a.cheat.stay) })
}

func (a *arena) notice(notice client.Notice) {
	if notice.Kind == client.NoticeRecalled {
		a.recalled = append(a.recalled, notice.Player)
	}
}

// update is one tick. It never waits for the network.
func (a *arena) update() {
	started := time.Now()
	number := a.ticks.Add(1)
	a.home.Pump()
	a.away.Pump()
	if number%3 == 0 {
		a.fair.fire()
	}
	a.cheat.fire()
	a.slowest = max(a.slowest, time.Since(started))
}

// until runs the loop until done returns true.
func (a *arena) until(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-a.ticker.C:
			a.update()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// during runs the loop while another goroutine does something slow.
func (a *arena) during(ctx context.Context, slow func() error) error {
	result := make(chan error, 1)
	go func() { result <- slow() }()
	if err := a.until(ctx, func() bool { return len(result) > 0 }); err != nil {
		return errors.Join(err, <-result)
	}
	return <-result
}

// submit has the cheat make one call, and runs the loop until it has its verdict.
func (a *arena) submit(ctx context.Context, id int32) (client.Verdict, error) {
	var verdict client.Verdict
	answered := false
	a.cheat.stay.Submit(a.cheat.call(id), func(given client.Verdict) {
		verdict = given
		answered = true
	})
	err := a.until(ctx, func() bool { return answered })
	return verdict, err
}

func (f *fighter) join(to shard) {
	f.stay = to.Join(f.name, client.ConnectOptions{})
}

func (f *fighter) call(id int32) *registry.Call {
	return &registry.Call{RPCID: id, Sender: registry.Sender{Identity: f.name}}
}

func (f *fighter) fire() {
	verdict, _ := f.stay.TryCheck(f.call(fireID))
	if verdict.Accepted {
		f.accepted++
	} else {
		f.refused++
	}
}

// takeCounts returns the counts since it was last called.
func (f *fighter) takeCounts() (accepted, refused int) {
	accepted, refused = f.accepted, f.refused
	f.accepted = 0
	f.refused = 0
	return accepted, refused
}

// arrived reports whether the player's connect has finished. It does not block the loop.
func arrived(stay *client.Player) bool {
	select {
	case <-stay.Ready():
		return true
	default:
		return false
	}
}
