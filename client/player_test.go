package client_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

// A logBuffer collects a client's log.
type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) logger() *slog.Logger { return slog.New(slog.NewTextHandler(b, nil)) }

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func TestTryCheckDecidesEverythingExceptIntervalsOfTheStore(t *testing.T) {
	t.Parallel()
	eu := newGame(t, startTestNode(t), "eu")
	player := eu.join("p1")
	try(t, player, 999, registry.Unregistered)
	try(t, player, use, registry.WrongTargetType)
	for _, id := range []int32{reward, spin} {
		if verdict, decided := player.TryCheck(callOf(id, "p1")); decided || verdict.Accepted {
			t.Errorf("RPC %d: got %v", id, verdict)
		}
	}
	testkit.Must(t, reasonIs(verdictOf(player.TryCheck(callOf(reward, ""))), registry.SenderMissing))
	stranger := verdictOf(player.TryCheck(callOf(ping, "p2")))
	if stranger.Reason != registry.InvalidCall || !strings.Contains(stranger.Message(), `"p2"`) {
		t.Errorf("got %v", stranger)
	}

	try(t, player, fire, "")
	eu.advance(1999*time.Millisecond + 1)
	if verdict := try(t, player, fire, registry.RateLimited); verdict.RetryAfter != time.Millisecond {
		t.Errorf("retry after %v", verdict.RetryAfter)
	}
	calls := []registry.Call{*callOf(fire, "p1"), *callOf(reward, "p1"), *callOf(fire, "p2"), *callOf(999, "p1"), *callOf(reward, "p1")}
	wanted := []registry.Reason{registry.RateLimited, "", "", registry.Unregistered, registry.RateLimited}
	for i, verdict := range eu.CheckAll(testkit.Context(t), calls) {
		testkit.Must(t, reasonIs(verdict, wanted[i]))
	}
	eu.advance(time.Millisecond)
	check(t, eu.Client, callOf(fire, "p1"), "")
}

func TestABadIdentityBeginsNoStay(t *testing.T) {
	t.Parallel()
	eu := newGame(t, startTestNode(t), "eu")
	for _, identity := range []string{"", "\xff", strings.Repeat("x", 300)} {
		player := eu.Join(identity, client.ConnectOptions{})
		<-player.Ready()
		_, err := player.Arrival()
		verdict := try(t, player, ping, registry.InvalidCall)
		if err == nil || !strings.Contains(err.Error(), "identity") || !strings.Contains(verdict.Message(), "identity") {
			t.Errorf("%q: %v, and the verdict %v", identity, err, verdict)
		}
		player.Leave()
	}
}

func TestLocalRefusalsHaveTheSameMessagesAsANodes(t *testing.T) {
	t.Parallel()
	eu := newGame(t, startTestNode(t), "eu")
	player := eu.join("joined")
	timeLeft := regexp.MustCompile(`: \d+ ms`)
	for i, def := range []registry.Definition{{}, {RateScope: registry.ScopeIdentity, Shadow: true}, {RateScope: registry.ScopeShardTarget, Burst: 2}} {
		def.Name = fmt.Sprint("Rule", i)
		def.ID = int32(100 + i)
		def.Direction = registry.ClientToServer
		def.MinIntervalMS = 3_600_000
		apply(t, eu.Client, def)
		var texts []string
		for _, identity := range []string{player.Stay().Identity, "judged by the store"} {
			call := callOf(def.ID, identity)
			call.Target.ID = "crate"
			call.Method = strings.Repeat("m", i)
			last := eu.CheckAll(testkit.Context(t), slices.Repeat([]registry.Call{*call}, 3))[2]
			if enforced := last.Enforced(); last.Accepted != def.Shadow || enforced.Reason != registry.RateLimited || enforced.RetryAfter < time.Minute {
				t.Errorf("%s: got %v", identity, last)
			}
			texts = append(texts, timeLeft.ReplaceAllString(last.String(), ""))
		}
		if texts[0] != texts[1] {
			t.Errorf("the shard says %q, and a node %q", texts[0], texts[1])
		}
	}
}

func TestAPlayerHasALimitOfOpenIntervals(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	player := newGame(t, address, "eu").join("p1")
	for i := range 4096 {
		testkit.Must(t, reasonIs(verdictOf(player.TryCheck(callAt(loot, player, strconv.Itoa(i)))), ""))
	}
	try(t, player, loot, registry.TooManyIntervals)
	try(t, newGame(t, address, "us").join("p1"), loot, registry.TooManyIntervals)
}

func TestLocalRefusalsReachTheLogAndTheHistory(t *testing.T) {
	t.Parallel()
	var log logBuffer
	address := startTestNode(t)
	eu := newGameWith(t, client.Config{Servers: []string{address}, Logger: log.logger()})
	player := eu.join("p1")
	try(t, player, fire, "")
	for i := range int32(100) {
		try(t, player, fire, registry.RateLimited)
		try(t, player, use, registry.WrongTargetType)
		try(t, player, 500+i, registry.Unregistered)
	}
	counts := eu.Refusals()
	if counts[registry.RateLimited] != 100 || counts[registry.WrongTargetType] != 100 || counts[registry.Unregistered] != 100 {
		t.Errorf("counted %v", counts)
	}
	const message = "Mod.Fire: 2000 ms of min_interval_ms 2000 are left"
	if count := strings.Count(log.String(), message); count != 1 {
		t.Errorf("logged %d times: %s", count, log.String())
	}
	testkit.Eventually(t, func() error {
		history := testnode.Get(t, address, "/v1/players/get?player=p1").Want(t, http.StatusOK).Body
		top := testnode.Get(t, address, "/v1/verdicts/top").Want(t, http.StatusOK)
		traffic := testnode.Get(t, address, "/v1/verdicts/traffic").Want(t, http.StatusOK)
		if !strings.Contains(history, message) || top.Field("players.0.identity") != "p1" || traffic.Field("total.refused") != "300" || traffic.Field("total.accepted") != "1" {
			return fmt.Errorf("%s\n%s\n%s", history, top.Body, traffic.Field("total"))
		}
		return nil
	})
}

func TestRefusalsBeyondTheOverflowAreStillCounted(t *testing.T) {
	t.Parallel()
	eu := newGame(t, startTestNode(t), "eu")
	const players = 1000
	for i := range players {
		player := eu.Join(strconv.Itoa(i), client.ConnectOptions{})
		try(t, player, use, registry.WrongTargetType)
		try(t, player, config, registry.WrongSide)
	}
	if counts := eu.Refusals(); counts[registry.WrongTargetType] != players || counts[registry.WrongSide] != players {
		t.Errorf("counted %v", counts)
	}
}

// Not parallel: it counts the allocations of the whole process.
func TestLocalVerdictsAllocateNothing(t *testing.T) {
	eu := newGame(t, startTestNode(t), "eu")
	player, gone := eu.join("p1"), eu.join("gone")
	gone.Leave()
	shot, stateless, unknown := callOf(fire, "p1"), callOf(use, "p1"), callOf(500, "p1")
	ctx := t.Context()
	var accepted int
	count := func(verdict client.Verdict) {
		if verdict.Accepted {
			accepted++
		}
	}
	const runs = 2000
	allocations := testing.AllocsPerRun(runs, func() {
		eu.advance(2 * time.Second)
		unknown.RPCID++
		for _, call := range []*registry.Call{shot, shot, stateless, unknown} {
			count(verdictOf(player.TryCheck(call)))
		}
		count(verdictOf(gone.TryCheck(unknown)))
		count(eu.Check(ctx, shot))
		player.Submit(shot, count)
		eu.Pump()
	})
	if allocations != 0 || accepted != runs+1 {
		t.Errorf("%v allocations in a run, and %d calls accepted", allocations, accepted)
	}
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// Not parallel: it measures the whole process. The node is in another.
func TestAJoinedPlayerCostsUnderAKilobyteAndNoGoroutine(t *testing.T) {
	eu := newGame(t, testkit.Node(t, "n1").Address(), "eu")
	eu.join("first")
	players := make([]*client.Player, 5000)
	before, goroutines := liveBytes(), runtime.NumGoroutine()
	for i := range players {
		players[i] = eu.Join(strconv.Itoa(76561198000000000+i), client.ConnectOptions{})
	}
	for _, player := range players {
		<-player.Ready()
		try(t, player, fire, "")
		try(t, player, fire, registry.RateLimited)
	}
	var each int
	defer func() { t.Logf("%d bytes a player", each) }()
	testkit.Eventually(t, func() error {
		each = (liveBytes() - before) / len(players)
		more := runtime.NumGoroutine() - goroutines
		if each >= 1000 || more > 20 {
			return fmt.Errorf("%d bytes a player, and %d more goroutines", each, more)
		}
		return nil
	})
	runtime.KeepAlive(players)
}

func TestJoinsWithManyClaimsShareABatch(t *testing.T) {
	t.Parallel()
	eu := newGame(t, startTestNode(t), "eu")
	eu.onBatch(failEveryBatch)
	var players []*client.Player
	for i := range 500 {
		players = append(players, eu.Join(fmt.Sprint("p", i), client.ConnectOptions{Claim: strings.Split("abcdefghijkl", "")}))
	}
	eu.onBatch(nil)
	for _, player := range players {
		if arrival := arrived(t, player); len(arrival.Send) != 12 {
			t.Fatalf("got %+v", arrival)
		}
	}
}

func TestMalformedOptionsBeginNoStay(t *testing.T) {
	t.Parallel()
	eu := newGame(t, startTestNode(t), "eu")
	for _, options := range []client.ConnectOptions{{Connection: "\xff"}, {Claim: []string{""}}} {
		player := eu.Join("p1", options)
		testkit.Must(t, reasonIs(verdictOf(player.TryCheck(callOf(fire, "p1"))), registry.InvalidCall))
	}
}

func TestNoAliasFailsAJoinOrAConnect(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu := newGame(t, address, "eu")
	options := client.ConnectOptions{Aliases: append([]string{"", "Zo\xeb", strings.Repeat("é", 200)}, strings.Split("3456789", "")...)}
	arrived(t, eu.Join("joined", options))
	testkit.Must(t, errorOf(eu.Connect(testkit.Context(t), "connected", options)))
	for _, identity := range []string{"joined", "connected"} {
		testkit.Eventually(t, func() error {
			got := testnode.Get(t, address, "/v1/players/get?player="+identity).Field("players.0.aliases")
			if !strings.Contains(got, "Zo\uFFFD") || strings.Count(got, "é") != 128 || strings.Count(got, ",") != 7 {
				return fmt.Errorf("%s has the aliases %s", identity, got)
			}
			return nil
		})
	}
}
