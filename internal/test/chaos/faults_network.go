package chaos

import (
	"context"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/rig"
)

// A partitioned node is not down: shards still reach it, and it must answer checks.

var silence = rig.Fault{HoldRequests: true, HoldReplies: true}

func partition(ctx context.Context, s *scene) error {
	fault, how := silence, "silently"
	if s.heads() {
		fault, how = rig.Fault{Refuse: true}, "with resets"
	}
	s.describe("%s, %s,", s.name(s.either), how)
	s.network.isolate(s.either.ID, fault)
	defer s.network.heal()
	s.last(ctx)
	return s.writeWithout(ctx, s.either)
}

func partitionOneWay(ctx context.Context, s *scene) error {
	id, deaf := s.either.ID, s.heads()
	s.describe("%s %s", s.name(s.either), map[bool]string{true: "hears nothing", false: "is not heard"}[deaf])
	s.network.set(func(from, to string) rig.Fault {
		if deaf {
			return rig.Fault{HoldRequests: to == id, HoldReplies: from == id}
		}
		return rig.Fault{HoldRequests: from == id, HoldReplies: to == id}
	})
	defer s.network.heal()
	s.last(ctx)
	return s.writeWithout(ctx, s.either)
}

// flap cuts off one node after another, for about an election timeout each.
func flap(ctx context.Context, s *scene) error {
	const times = 5
	s.describe("%d times", times)
	for victim, left := s.leader, times; left > 0; victim, left = s.nodes[s.random.IntN(len(s.nodes))], left-1 {
		s.network.isolate(victim.ID, []rig.Fault{silence, {Refuse: true}}[s.random.IntN(2)])
		pause(ctx, s.between(100*time.Millisecond, 700*time.Millisecond))
		s.network.heal()
		pause(ctx, s.between(0, 200*time.Millisecond))
	}
	return nil
}

func delay(ctx context.Context, s *scene) error {
	by := s.between(10*time.Millisecond, 200*time.Millisecond)
	s.describe("%v each way", by)
	s.Slows = true
	s.network.delay(by)
	defer s.network.heal()
	s.either.grpc.Set(rig.Fault{Delay: by})
	defer s.either.grpc.Set(rig.Fault{})
	s.last(ctx)
	return nil
}

// cutConnections loses replies to the Go clients too, so that they must retry.
func cutConnections(ctx context.Context, s *scene) error {
	const times = 8
	s.Slows = true
	s.describe("%d times", times)
	for range times {
		s.network.each(func(_ link, proxy *rig.Proxy) { proxy.Cut() })
		for _, n := range s.nodes {
			n.grpc.DropReplies(1)
		}
		pause(ctx, s.length/times)
	}
	for _, n := range s.nodes {
		n.grpc.DropReplies(0)
	}
	return nil
}
