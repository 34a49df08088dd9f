package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/examples"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	module     = "MyMod"
	interactID = 24173002
	spamCalls  = 20
)

func (s *runner) play(ctx context.Context) error {
	for _, scene := range []struct {
		title string
		play  func(context.Context) error
	}{
		{"Mods register once, for every shard", s.register},
		{"One-time data goes out once", s.sendConfig},
		{"A spammer is limited, also after moving to another shard", s.spamAndMove},
		{"The leader stops, and checks go on", s.stopLeader},
		{"A disconnect clears the player's state", s.disconnect},
		{"In a 30 Hz game loop the shard decides by itself, and limits follow a move", s.fightAndMove},
		{"The store goes away, and the loop and its limits hold", s.surviveOutage},
	} {
		s.scene = scene.title
		if err := scene.play(ctx); err != nil {
			return fmt.Errorf("%s: %w", scene.title, err)
		}
	}
	if s.wrong {
		return ErrWrong
	}
	return nil
}

func rangeOf(module string, low, high int32) registry.Manifest {
	return registry.Manifest{Modules: []registry.Module{{Name: module, Range: &registry.Range{Min: low, Max: high}}}}
}

func (s *runner) register(ctx context.Context) error {
	manifest, err := registry.ParseManifest(examples.MyMod())
	if err != nil {
		return err
	}
	for i, shard := range []shard{s.eu, s.us} {
		changes, err := shard.Apply(ctx, manifest, registry.ApplyOptions{})
		if err != nil {
			return err
		}
		wanted := []int{3, 0}[i] // a range and two RPCs, the first time
		s.expect(shard.name, "applies examples/mymod.yaml", fmt.Sprintf("%d changes", len(changes)), len(changes) == wanted, fmt.Sprintf("%d changes", wanted))
	}
	_, err = s.us.Apply(ctx, rangeOf("RivalMod", 24173050, 24173149), registry.ApplyOptions{})
	refusal, _ := errors.AsType[*api.Error](err)
	s.expect(s.us.name, "registers RivalMod", fmt.Sprint(err), refusal.GetCode() == string(registry.RangeOverlap), string(registry.RangeOverlap))
	return nil
}

func (s *runner) connect(ctx context.Context, to shard, wanted client.Outcome) error {
	arrival, err := to.Connect(ctx, "alice", client.ConnectOptions{})
	if err == nil {
		s.alice = arrival.Stay
		s.expect(to.name, "connects alice", string(arrival.Outcome), arrival.Outcome == wanted, string(wanted))
	}
	return err
}

func (s *runner) offerConfig(ctx context.Context, from shard, wanted bool) error {
	words := map[bool]string{true: "sent", false: "not sent: she has it"}
	sent, err := from.SendOnce(ctx, s.alice, module, func() error { return nil })
	if err == nil {
		s.expect(from.name, "offers alice MyMod's config", words[sent], sent == wanted, words[wanted])
	}
	return err
}

func (s *runner) sendConfig(ctx context.Context) error {
	return errors.Join(s.connect(ctx, s.eu, client.Arrived), s.offerConfig(ctx, s.eu, true), s.offerConfig(ctx, s.eu, false))
}

func interact(identity, target string, distance float64) *registry.Call {
	return &registry.Call{
		RPCID:  interactID,
		Sender: registry.Sender{Identity: identity, Player: registry.Player{Identity: identity, Alive: true, Position: registry.At(0, 0, 0)}},
		Target: registry.Target{ID: target, Kinds: []string{"MyModInteractable", "ItemBase"}, Position: registry.At(distance, 0, 0)},
	}
}

func (s *runner) check(ctx context.Context, on shard, did string, call *registry.Call, wanted registry.Reason) {
	s.expectVerdict(on, did, on.Check(ctx, call), wanted)
}

func (s *runner) expectVerdict(on shard, did string, verdict client.Verdict, wanted registry.Reason) {
	s.expect(on.name, did, verdict.String(), verdict.Reason == wanted, cmp.Or(string(wanted), "accepted"))
}

// withinInterval runs an attempt that opens an interval, and proves something only if it
// ends before that closes. If the machine stalls, the attempt is undone and run again,
// and only the last one's lines are shown.
func (s *runner) withinInterval(ctx context.Context, attempt func(target string) error, undo func() error) error {
	def, _ := s.eu.Definition(interactID)
	show := s.show
	wrong := s.wrong
	defer func() { s.show = show }()
	for number := 1; ctx.Err() == nil; number++ {
		var lines []Line
		s.show = func(line Line) { lines = append(lines, line) }
		started := time.Now()
		if err := attempt("crate-" + strconv.Itoa(number)); err != nil {
			return err
		}
		if time.Since(started) < time.Duration(def.MinIntervalMS)*time.Millisecond {
			for _, line := range lines {
				show(line)
			}
			return nil
		}
		if err := undo(); err != nil {
			return err
		}
		s.wrong = wrong
	}
	return ctx.Err()
}

func (s *runner) spamAndMove(ctx context.Context) error {
	s.check(ctx, s.eu, "alice interacts from 40 m", interact("alice", "crate-0", 40), registry.TooFar)
	return s.withinInterval(ctx, func(target string) error {
		call := interact("alice", target, 1)
		accepted := 0
		for range spamCalls {
			if s.eu.Check(ctx, call).Accepted {
				accepted++
			}
		}
		s.expect(s.eu.name, fmt.Sprintf("alice interacts %d times", spamCalls),
			fmt.Sprintf("%d accepted, %d refused", accepted, spamCalls-accepted), accepted == 1, "1 accepted")
		outcome, err := s.eu.Transfer(ctx, s.alice)
		if err != nil {
			return err
		}
		s.expect(s.eu.name, "hands alice off", string(outcome), outcome == client.InTransit, string(client.InTransit))
		if err := s.connect(ctx, s.us, client.Moved); err != nil {
			return err
		}
		s.check(ctx, s.us, "alice interacts again", call, registry.RateLimited)
		return s.offerConfig(ctx, s.us, false)
	}, func() error { return s.connect(ctx, s.eu, client.Moved) })
}

// awaitLeader returns the node that leads, once every node has a vote. Before that,
// the leader could not be replaced.
func awaitLeader(ctx context.Context, running []*node.Node) (*node.Node, error) {
	for {
		for _, candidate := range running {
			status, err := httpclient.Status(ctx, candidate.Address(), true)
			if err != nil {
				return nil, fmt.Errorf("looking for the leader: %w", err)
			}
			waiting := slices.ContainsFunc(status.GetMembers(), func(member *api.Member) bool { return !member.GetVoter() })
			if status.GetLeader() == candidate.ID() && !waiting {
				return candidate, nil
			}
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *runner) stopLeader(ctx context.Context) error {
	leader, err := awaitLeader(ctx, s.nodes)
	if err != nil {
		return err
	}
	load, stopLoad := context.WithCancel(ctx)
	defer stopLoad()
	var checks, failed int
	var checking sync.WaitGroup
	checking.Go(func() {
		for ; checks == 0 || load.Err() == nil; checks++ {
			if !s.eu.Check(ctx, interact("bob-"+strconv.Itoa(checks), "door", 1)).Accepted {
				failed++
			}
		}
	})
	stopped := time.Now()
	leader.Kill()
	s.nodes = slices.DeleteFunc(s.nodes, func(n *node.Node) bool { return n == leader })
	s.note(leader.ID(), "is stopped without warning", "no leader")
	_, err = s.us.Apply(ctx, rangeOf("LateMod", 24174000, 24174099), registry.ApplyOptions{})
	took := time.Since(stopped)
	stopLoad()
	checking.Wait()
	if err != nil {
		return err
	}
	next, err := awaitLeader(ctx, s.nodes)
	if err != nil {
		return err
	}
	s.note(s.us.name, "registers LateMod", fmt.Sprintf("done after %d ms; the leader is %s", took.Milliseconds(), next.ID()))
	s.expect(s.eu.name, "checks calls all the while", fmt.Sprintf("%d checks, %d failed", checks, failed), failed == 0, "0 failed")
	return nil
}

func (s *runner) disconnect(ctx context.Context) error {
	err := s.withinInterval(ctx, func(target string) error {
		call := interact("alice", "other-"+target, 1)
		s.check(ctx, s.us, "alice interacts", call, "")
		s.check(ctx, s.us, "alice interacts again", call, registry.RateLimited)
		outcome, err := s.us.Disconnect(ctx, s.alice)
		if err != nil {
			return err
		}
		s.expect(s.us.name, "disconnects alice", string(outcome), outcome == client.Cleared, string(client.Cleared))
		if err := s.connect(ctx, s.eu, client.Arrived); err != nil {
			return err
		}
		s.check(ctx, s.eu, "alice interacts again", call, "")
		return nil
	}, func() error { return s.connect(ctx, s.us, client.Moved) })
	return errors.Join(err, s.offerConfig(ctx, s.eu, true))
}
