// Shards is a game of three shards. It is built against the released client, so it may
// use nothing newer. Its arguments are the addresses of the nodes.
//
// It plays without a pause, and exits at the first failed request or wrong answer. For
// each command that it reads, it prints "ok" once that has been carried out:
//
//	verify      play some more, and check the state that was stored at the start
//	new-fields  check the verdicts for definitions that this client cannot fully read
//	finish      stop playing, use up the bursts, read the queued messages, and exit
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	module = "Game"

	useID    = 1001
	burstID  = 1002
	rewardID = 1003
	mailID   = 1004
	// The test registers these two, with a tolerance of 20 minutes and authority: cluster.
	tolerantID = 2001
	clusterID  = 2002

	// No interval closes during the test, so every verdict has one right answer.
	hourMS = 3_600_000

	lifetime = 10 * time.Minute
)

var manifest = registry.Manifest{Modules: []registry.Module{{
	Name: module, Version: 1, Range: &registry.Range{Min: 1000, Max: 1099},
	RPCs: []registry.Definition{
		{Name: "Use", ID: useID, Direction: registry.ClientToServer, MinIntervalMS: hourMS},
		{Name: "Burst", ID: burstID, Direction: registry.ClientToServer, MinIntervalMS: hourMS, Burst: 3},
		{Name: "Reward", ID: rewardID, Direction: registry.ClientToServer, MinIntervalMS: hourMS, SurvivesDisconnect: true},
		{Name: "Mail", ID: mailID, Direction: registry.ServerToClient},
	},
}}}

var ctx = context.Background()

func main() {
	log.SetFlags(log.Lmicroseconds)
	time.AfterFunc(lifetime, func() { log.Fatal("the test has not finished this program") })
	east := newShard("east")
	west := newShard("west")
	_, err := east.Apply(ctx, manifest, registry.ApplyOptions{})
	must(err)
	residents := connectResidents(east)
	mail := newMail(east, newShard("asleep"))
	traffic := startTraffic(east, west)

	for commands := bufio.NewScanner(os.Stdin); commands.Scan(); {
		switch commands.Text() {
		case "verify":
			traffic.awaitVisits()
			residents.verify()
			mail.send()
		case "new-fields":
			checkNewFields(east)
		case "finish":
			traffic.stop()
			residents.useUpBursts()
			mail.receiveAll()
			fmt.Println("ok")
			return
		default:
			log.Fatalf("unknown command %q", commands.Text())
		}
		fmt.Println("ok")
	}
}

func newShard(name string) *client.Client {
	shard, err := client.New(ctx, client.Config{
		Servers: os.Args[1:], Shard: name, Timeout: 20 * time.Second, Logger: slog.New(slog.DiscardHandler),
	})
	must(err)
	return shard
}

func checkNewFields(shard *client.Client) {
	const player = "newcomer"
	connect(shard, player, client.Arrived)
	accepted(shard, clusterID, player)
	limited(shard, clusterID, player)
	accepted(shard, tolerantID, player)
	wait := limited(shard, tolerantID, player).RetryAfter
	if wait > 40*time.Minute || wait < 40*time.Minute-lifetime {
		log.Fatalf("an hour less a tolerance of 20 minutes gave a wait of %v", wait)
	}
}

func check(shard *client.Client, id int32, player string) client.Verdict {
	return shard.Check(ctx, &registry.Call{RPCID: id, Sender: registry.Sender{Identity: player}})
}

func accepted(shard *client.Client, id int32, player string) {
	verdict := check(shard, id, player)
	if !verdict.Accepted || verdict.Degraded {
		log.Fatalf("%s, id %d: got %v (degraded: %v), want it accepted", player, id, verdict, verdict.Degraded)
	}
}

func limited(shard *client.Client, id int32, player string) client.Verdict {
	verdict := check(shard, id, player)
	if verdict.Reason != registry.RateLimited {
		log.Fatalf("%s, id %d: got %v, want rate_limited", player, id, verdict)
	}
	return verdict
}

// connect also claims the module's mark, which only a player who is new may win.
func connect(shard *client.Client, player string, want client.Outcome) client.Stay {
	arrival, err := shard.Connect(ctx, player, client.ConnectOptions{Claim: []string{module}})
	must(err)
	equal(player+": the connect", arrival.Outcome, want)
	equal(player+": won the mark", len(arrival.Send) > 0, want == client.Arrived)
	return arrival.Stay
}

func equal[T comparable](what string, got, want T) {
	if got != want {
		log.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}
