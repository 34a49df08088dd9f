package browser

import (
	"log/slog"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	buyID, waveID, markupID = 5001, 5002, 6001

	markup = `<img src=x onerror=alert(1)><b>&amp;</b>"'`
)

func startShard(t *testing.T, address, name string) *client.Client {
	t.Helper()
	shard, err := client.New(testkit.Context(t), client.Config{
		Servers: []string{address}, Shard: name, Mission: "night of " + name, Logger: slog.New(slog.DiscardHandler),
	})
	testkit.Must(t, err)
	t.Cleanup(shard.Close)
	return shard
}

func connect(t *testing.T, to *client.Client, identity, alias, mark string) {
	t.Helper()
	_, err := to.Connect(t.Context(), identity, client.ConnectOptions{Aliases: []string{alias}, Claim: []string{mark}})
	testkit.Must(t, err)
}

// check makes a call at a target some way off, and wants that reason.
func check(t *testing.T, on *client.Client, id int32, identity, target string, distance float64, wanted registry.Reason) {
	t.Helper()
	verdict := on.Check(t.Context(), &registry.Call{
		RPCID:  id,
		Sender: registry.Sender{Identity: identity, Player: registry.Player{Identity: identity, Position: registry.At(0, 0, 0)}},
		Target: registry.Target{ID: target, Position: registry.At(distance, 0, 0)},
	})
	if verdict.Accepted != (wanted == "") || (!verdict.Accepted && verdict.Reason != wanted) {
		t.Fatalf("got %v, want %q", verdict, wanted)
	}
}

// The shards use two nodes and the console the third, so all that it shows has
// crossed the cluster.
func TestAGameOnThreeNodes(t *testing.T) {
	t.Parallel()
	nodes := testkit.Cluster(t, 3, "--redis", testkit.Redis(t).URL(), "--store-timeout", "1m")
	eu, us, console := startShard(t, nodes[0].Address(), "eu-1"), startShard(t, nodes[1].Address(), "us-1"), nodes[2].Address()
	_, err := eu.Apply(t.Context(), registry.Manifest{Modules: []registry.Module{
		{Name: "Shop", Range: &registry.Range{Min: 5000, Max: 5099}, RPCs: []registry.Definition{
			{Name: "Buy", ID: buyID, Direction: registry.ClientToServer, MaxDistance: 3, MinIntervalMS: 3_600_000},
			{Name: "Wave", ID: waveID, Direction: registry.ClientToServer, MaxDistance: 3, Shadow: true},
		}},
		{Name: markup, Range: &registry.Range{Min: 6000, Max: 6099}, RPCs: []registry.Definition{
			{Name: markup, ID: markupID, Direction: registry.ClientToServer, MinIntervalMS: 3_600_000},
		}},
	}}, registry.ApplyOptions{})
	testkit.Must(t, err)

	connect(t, eu, "p-17", "Night Owl", "Shop")
	check(t, eu, buyID, "p-17", "stall", 40, registry.TooFar)
	check(t, eu, buyID, "p-17", "stall", 1, "")
	check(t, eu, waveID, "p-17", "stall", 9, "")
	connect(t, us, "p-17", "Night Owl", "Shop")
	for range 7 {
		check(t, us, buyID, "p-17", "stall", 1, registry.RateLimited)
	}

	t.Run("a refused player is found by alias", func(t *testing.T) {
		p := open(t, console, "player")
		p.paste(".search input", "night owl")
		p.press(kb.Enter)
		p.see(".subject", "p-17", "Night Owl", "Connected", "Holder us-1")
		p.see(panel("Refusals"), "Shop.Buy rate_limited", "us-1 7", "Shop.Buy too_far", "40", "eu-1 1", "Shop.Wave too_far shadow")
		p.see(panel("Moves"), "Moved from eu-1 to us-1", "Connected to eu-1")
		p.see(panel("Open intervals"), "Shop.Buy stall 5")
		p.see(panel("Marks"), "Shop")

		open(t, console, eval[string](p, `location.hash.slice(2)`)).see(".subject", "p-17")
		p.visit("player?id=nobody")
		p.see("main", "No such player")
	})

	t.Run("traffic is that of the whole cluster", func(t *testing.T) {
		p := open(t, console, "traffic")
		p.see(".stats", "Accepted 2 ", "Refused 8 80% of all calls", "Accepted in shadow 1 ")
		p.see(panel("Refusals by reason"), "rate_limited 7", "too_far 1")
		p.see(panel("By RPC"), "Shop.Buy 1 8 88.9%")
		p.see(panel("Shadow results"), "Shop.Wave too_far 1")
		p.see(panel("Top offenders"), "p-17 Night Owl rate_limited Shop.Buy 8")
		p.click(".switcher a", "1 hour")
		p.see(".switcher [aria-current]", "1 hour")
		p.seeNo("[aria-busy]") // until then, the steps are those of five minutes
		p.click(".plot", "")
		p.press(kb.Home)
		p.see(panel("Calls"), "refused 0", "1 min from")
		if first := p.firstDrawn("traffic?rpc=Shop.Wave"); strings.Contains(first, "Shop.Buy") {
			t.Errorf("the calls of all RPCs stand in for those of one: %s", first)
		}
		p.see(".stats", "Accepted 1 ", "Refused 0 ")
	})

	t.Run("shards are listed", func(t *testing.T) {
		p := open(t, console, "shards")
		p.see(panel("Shards"), "eu-1 Alive 0 night of eu-1", "us-1 Alive 1 night of us-1")
		p.see(panel("Latest events"), "Moved from eu-1 to us-1 p-17")
		p.paste(".search input", "US-")
		p.await(`document.querySelectorAll(%s).length === 1`, panel("Shards")+" tbody tr")
		if first := p.firstDrawn("shards?q=eu-1"); strings.Contains(first, "p-17") {
			t.Errorf("the events of all shards stand in for those of one: %s", first)
		}
	})

	t.Run("an admin lifts an interval at the second press", func(t *testing.T) {
		p := open(t, console, "player?id=p-17")
		p.click("button", "Lift")
		p.see("button", "Confirm")
		eval[bool](p, `document.activeElement.dispatchEvent(new MouseEvent("click", {detail: 2}))`) // a double click
		p.see("button", "Confirm")
		check(t, us, buyID, "p-17", "stall", 1, registry.RateLimited)
		p.click("button", "Confirm")
		p.see("main", "Lifted 1 interval", "No rate limit is running")
		p.visit("cluster")
		p.see(panel("Audit trail"), "player.clear", "p-17")
	})

	t.Run("names full of markup stay text", func(t *testing.T) {
		shard := startShard(t, nodes[0].Address(), markup)
		connect(t, shard, markup, "<script>alert(2)</script>\u202egnp", markup)
		check(t, shard, markupID, markup, markup, 1, "")
		check(t, shard, markupID, markup, markup, 1, registry.RateLimited)
		p := open(t, console, "cluster")
		for view, places := range map[string][]string{
			"player?id=" + url.QueryEscape(markup):            {".subject h2", ".subject dl", panel("Refusals"), panel("Open intervals"), panel("Marks"), panel("Moves")},
			"registry":                                        {".map", panel("Definitions")},
			"registry?q=" + url.QueryEscape(markup):           {panel("Modules"), panel("Definitions")},
			"registry/module?name=" + url.QueryEscape(markup): {"h1", panel("History")},
			"registry/rpc?id=6001":                            {"h1", ".parent"},
			"traffic":                                         {panel("By RPC"), panel("Top offenders")},
			"shards":                                          {panel("Shards"), panel("Latest events")},
		} {
			p.visit(view)
			for _, place := range places {
				p.see(place, markup)
			}
			p.seeNo("main img, main script")
		}
		p.visit("traffic")
		p.click(panel("Top offenders")+" .main a", markup)
		p.see(".subject", `<script>alert(2)</script>\u202egnp`)
	})
}
