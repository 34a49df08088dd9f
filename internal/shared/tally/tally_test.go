package tally

import (
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/shardwarden/shardwarden/registry"
)

var tooFar = Verdict{RPCID: 7, Reason: "too_far"}

func because() string { return "distance 40 is above max_distance 3" }

// sum adds up a summary, and checks that it is within its bounds.
func sum(t *testing.T, summary Summary, maxPlayers int) (calls int64, byIdentity map[string]*Player) {
	t.Helper()
	byIdentity, rows := map[string]*Player{}, 0
	for _, player := range summary.Players {
		byIdentity[player.Identity], rows = player, rows+len(player.Rows)
		for _, row := range player.Rows {
			calls += row.Count
		}
	}
	for _, count := range summary.Rest {
		calls += count
	}
	if len(byIdentity) != len(summary.Players) || len(byIdentity) > maxPlayers || rows > 3*maxPlayers {
		t.Errorf("%d players under %d identities, with %d rows", len(summary.Players), len(byIdentity), rows)
	}
	return calls, byIdentity
}

func TestAMillionIdentitiesHideNoSpammer(t *testing.T) {
	t.Parallel()
	const newcomers, spamEvery = 1_000_000, 200
	tally := New(1024)
	for i := range newcomers {
		tally.AddRefusals("eu", strconv.Itoa(i), tooFar, 1, because)
		if i > newcomers/2 && i%spamEvery == 0 { // it comes when all places are taken
			tally.AddRefusals("eu", "spammer", tooFar, 1, because)
		}
	}
	const spammed = newcomers/2/spamEvery - 1
	summary := tally.Drain()
	calls, players := sum(t, summary, 1024/2)
	if calls != newcomers+spammed || summary.Dropped != summary.Rest[tooFar] {
		t.Errorf("counted %d calls, and %d of %d as dropped", calls, summary.Dropped, summary.Rest[tooFar])
	}
	if spammer := players["spammer"]; spammer == nil || spammer.Blamed < spammed/3 {
		t.Errorf("of the spammer's %d refusals, it kept %+v", spammed, spammer)
	}
	if again := tally.Drain(); len(again.Players)+len(again.Rest) > 0 || again.Dropped > 0 {
		t.Errorf("drained twice: %+v", again)
	}
}

func TestOneWhoRotatesIDsTakesNoRoomFromOthers(t *testing.T) {
	t.Parallel()
	tally := New(64)
	for id := range int32(10_000) {
		tally.AddRefusals("eu", "rotator", Verdict{RPCID: id, Reason: "unregistered"}, 1, because)
	}
	tally.AddRefusals("eu", "honest", tooFar, 1, because)
	summary := tally.Drain()
	calls, players := sum(t, summary, 64)
	if rotator := players["rotator"]; calls != 10_001 || rotator.Blamed != 10_000 || len(rotator.Rows) != rowsPerPlayer || len(summary.Rest) != 1 {
		t.Errorf("%d calls; the rotator has %d rows and is blamed for %d; the rest is %v", calls, len(rotator.Rows), rotator.Blamed, summary.Rest)
	}
	if row := players["honest"].Rows[0]; row.Verdict != tooFar || row.Message != because() || row.Shard != "eu" {
		t.Errorf("the honest player has %+v", row)
	}
}

func TestOnlyValidTextIsKept(t *testing.T) {
	t.Parallel()
	tally, long := New(4), strings.Repeat("€", 1000)
	for _, identity := range []string{long, "\xff", ""} {
		tally.AddRefusals("eu", identity, tooFar, 1, func() string { return long })
	}
	players := tally.Drain().Players
	if row := players[0].Rows[0]; len(players) != 1 || players[0].Identity != "" || row.Count != 3 || row.Message != long[:255] {
		t.Errorf("%d players, the first %+v", len(players), players[0])
	}
}

func TestTotalsStayExactPastTheirRoom(t *testing.T) {
	t.Parallel()
	const callers, ids = 4, 5000
	tally := New(1)
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for id := range int32(ids) {
				tally.Count(Verdict{RPCID: id + 1}, 2)
			}
		})
	}
	running.Wait()
	summary := tally.Drain()
	if calls, _ := sum(t, summary, 1); calls != 2*callers*ids || summary.Rest[Verdict{}] == 0 || summary.Rest[Verdict{RPCID: 1}] != 2*callers {
		t.Errorf("%d calls, %d of them without an id", calls, summary.Rest[Verdict{}])
	}
	late := Verdict{RPCID: -1, Reason: "too_far", Shadow: true}
	tally.Count(late, 1)
	if tally.Drain().Rest[late] != 1 {
		t.Error("the room did not come back")
	}
}

func TestCountingAllocatesNothing(t *testing.T) {
	tally := New(4)
	if allocations := testing.AllocsPerRun(100, func() {
		tally.Count(Verdict{RPCID: 7}, 1)
		tally.AddRefusals("eu", "p1", tooFar, 1, because)
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestWhatAClientReportsFitsOneRequest(t *testing.T) {
	t.Parallel()
	if got := KnownReason("made_up"); got != otherReason {
		t.Errorf("an unknown reason counts as %q", got)
	}
	const clientPlayers = 256
	if rows := 3*clientPlayers + 1<<slotBits + 2*len(reasons); rows > registry.MaxCalls {
		t.Errorf("a report can have %d rows", rows)
	}
}
