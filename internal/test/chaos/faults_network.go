package chaos

import (
	"context"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/rig"
)

// A partitioned node does not count as down: shards still reach it, and it must answer checks.

var silence = rig.Fault{HoldRequests: true, HoldReplies: true}

func partition(ctx context.Context, f *activeFault) error {
	fault := silence
	how := "silently"
	if f.coinFlip() {
		fault = rig.Fault{Refuse: true}
		how = "with resets"
	}
	f.describe("%s, %s,", f.withRole(f.target), how)
	f.network.isolate(f.target.ID, fault)
	defer f.network.heal()
	f.sustain(ctx)
	return f.awaitWriteWithout(ctx, f.target)
}

func partitionOneWay(ctx context.Context, f *activeFault) error {
	id := f.target.ID
	deaf := f.coinFlip()
	how := "is not heard"
	if deaf {
		how = "hears nothing"
	}
	f.describe("%s %s", f.withRole(f.target), how)
	f.network.set(func(from, to string) rig.Fault {
		if deaf {
			return rig.Fault{HoldRequests: to == id, HoldReplies: from == id}
		}
		return rig.Fault{HoldRequests: from == id, HoldReplies: to == id}
	})
	defer f.network.heal()
	f.sustain(ctx)
	return f.awaitWriteWithout(ctx, f.target)
}

// flap cuts off one node after another, for about an election timeout each.
func flap(ctx context.Context, f *activeFault) error {
	const times = 5
	f.describe("%d times", times)
	victim := f.leader
	for range times {
		f.network.isolate(victim.ID, []rig.Fault{silence, {Refuse: true}}[f.random.IntN(2)])
		sleep(ctx, f.randomDuration(100*time.Millisecond, 700*time.Millisecond))
		f.network.heal()
		sleep(ctx, f.randomDuration(0, 200*time.Millisecond))
		victim = f.nodes[f.random.IntN(len(f.nodes))]
	}
	return nil
}

func delay(ctx context.Context, f *activeFault) error {
	by := f.randomDuration(10*time.Millisecond, 200*time.Millisecond)
	f.describe("%v each way", by)
	f.Slows = true
	f.network.delay(by)
	defer f.network.heal()
	f.target.grpc.Set(rig.Fault{Delay: by})
	defer f.target.grpc.Set(rig.Fault{})
	f.sustain(ctx)
	return nil
}

// cutConnections loses replies to the Go clients too, so that they must retry.
func cutConnections(ctx context.Context, f *activeFault) error {
	const times = 8
	f.Slows = true
	f.describe("%d times", times)
	for range times {
		f.network.each(func(_ link, proxy *rig.Proxy) { proxy.Cut() })
		for _, n := range f.nodes {
			n.grpc.DropReplies(1)
		}
		sleep(ctx, f.length/times)
	}
	for _, n := range f.nodes {
		n.grpc.DropReplies(0)
	}
	return nil
}
