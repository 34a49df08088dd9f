package browser

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/registry"
)

func (p *page) findPlayer(name string) {
	p.tb.Helper()
	p.paste(".search input", name)
	p.press(kb.Enter)
}

func TestPlayersAreFoundAsDisplayed(t *testing.T) {
	onBothSites(t, node.Config{}, func(s *site) {
		connect(s.t, s.eu, "p-1", "  Night  Owl ", "Game")
		connect(s.t, s.eu, "p-2", "Gho\u200bst", "Game")
		connect(s.t, s.eu, "p-3", "Survivor", "Game")
		p := s.open("player")
		for _, search := range [][2]string{{"Night Owl", "p-1"}, {`Gho\u200bst`, "p-2"}, {"  Night  Owl ", "p-1"}, {"ghost", "p-2"}, {" p-3 ", "p-3"}} {
			p.findPlayer(search[0])
			p.seeOnly(".subject h2", search[1])
		}

		s.t.Log("a shared name gives a choice")
		s.post("/v1/players/disconnect", `{"shard": "eu", "identity": "p-3"}`)
		p.see(panel("Moves"), "Left eu")
		s.pass(7*time.Minute + time.Second)
		s.post("/v1/players/connect", `{"shard": "us", "identity": "p-4", "aliases": ["survivor"]}`)
		p.findPlayer("Survivor")
		p.see(panel("Choose a player"), "2 players", "p-4 survivor Connected us ", "p-3 Survivor Offline eu 7 min ago")
		p.seeNo(".subject")
		p.checkLayout("player-choice")
		p.click("td a", "p-3")
		p.seeOnly(".subject h2", "p-3")

		s.t.Log("one who takes another's identity as a name does not hide them")
		s.post("/v1/players/connect", `{"shard": "us", "identity": "p-5", "aliases": ["p-3"]}`)
		p.see(panel("Other players go by this name too"), "p-5 p-3 Connected us")
		p.seeOnly(".subject h2", "p-3")
	})
}

func TestEventsOutliveAFloodOfRefusals(t *testing.T) {
	onBothSites(t, node.Config{}, func(s *site) {
		connect(s.t, s.eu, "ada", "Ada", "Game")
		// As many entries as 300 players make in 30 seconds, in fewer writes.
		var verdicts []string
		for _, rpc := range []string{"1", "2", "3"} {
			for _, reason := range []string{"too_far", "not_alive"} {
				verdicts = append(verdicts, joined(300, `{"rpc_id": `+rpc+`, "reason": "`+reason+`", "count": 1, "identity": "p%d"}`))
			}
		}
		for round := 1; round <= 5; round++ {
			s.post("/v1/verdicts/report", `{"shard": "eu", "verdicts": [%s]}`, strings.Join(verdicts, ","))
			s.awaitRecorded(round * 1800)
		}
		p := s.open("shards")
		p.see(panel("Latest events"), "Connected to eu ada")

		s.t.Log("the ranking says where it ends")
		p.visit("traffic")
		offenders := panel("Top offenders")
		p.see(offenders, "The first 5.")
		p.click(offenders+" button", "Show more")
		p.see(offenders, "The first 25.")
		p.click(offenders+" button", "Show more")
		p.see(offenders, "The first 100. No more are ranked.")
	})
}

func TestATimeoutIsShownAsOne(t *testing.T) {
	onBothSites(t, node.Config{Store: connstate.Config{ShardTimeout: time.Second}}, func(s *site) {
		s.eu.Close()
		s.post("/v1/players/connect", `{"shard": "us", "identity": "ada", "mission": "m1"}`)
		s.post("/v1/shards/heartbeat", `{"shard": "us", "mission": "m1"}`)
		s.post("/v1/players/connect", `{"shard": "asia", "identity": "bob"}`)
		s.post("/v1/missions/finish", `{"shard": "asia"}`)
		p := s.open("shards")
		p.see(panel("Latest events"), "us timed out, 1 player cleared", "Mission finished on asia, 1 player")
		if events := p.text(panel("Latest events")); strings.Contains(events, "finished on us") {
			s.t.Errorf("the events are %s", events)
		}

		s.t.Log("a hand-off is listed until its move is")
		s.post("/v1/players/connect", `{"shard": "asia", "identity": "cy"}`)
		s.post("/v1/players/disconnect", `{"shard": "asia", "identity": "cy", "transfer": true}`)
		p.see(panel("Latest events"), "Handed off by asia cy")
		s.post("/v1/players/connect", `{"shard": "africa", "identity": "cy"}`)
		p.see(panel("Latest events"), "Moved from asia to africa cy")
		for _, move := range [][2]string{{"africa", "asia"}, {"asia", "oceania"}} {
			s.post("/v1/players/disconnect", `{"shard": %q, "identity": "cy", "transfer": true}`, move[0])
			s.post("/v1/players/connect", `{"shard": %q, "identity": "cy"}`, move[1])
		}
		p.see(panel("Latest events"), "Moved from africa to asia cy", "Moved from asia to oceania cy")
		if events := p.text(panel("Latest events")); strings.Contains(events, "Handed off") {
			s.t.Errorf("the events are %s", events)
		}
	})
}

func TestCutListsLeadToTheRest(t *testing.T) {
	onBothSites(t, node.Config{}, func(s *site) {
		s.define(registry.Definition{Name: "Exact", ID: spareID, MinIntervalMS: 10_900, ToleranceMS: 1005, MaxDistance: 0.004})
		s.post("/v1/registry/apply", `{"modules": [{"name": "Wide", "range": {"min": 1000, "max": 13344}, "reserved_ids": [%s], "rpcs": [%s]}, %s]}`,
			joined(120, "2%04d"), joined(20, `{"name": "R%[1]d", "id": 1%03[1]d, "direction": "client_to_server"}`),
			joined(9, `{"name": "Mod%[1]d", "range": {"min": 3%[1]d000, "max": 3%[1]d001}}`))
		s.post("/v1/check", `{"shard": "eu", "calls": [%s]}`, joined(60, `{"rpc_id": 3, "side": "server", "sender": {"identity": "ada"}, "target": {"id": "t%d"}}`))
		for i := range 17 {
			s.post("/v1/players/connect", `{"shard": "eu", "identity": "bob", "connection": "c%d"}`, i)
			s.post("/v1/registry/apply", `{"modules": [{"name": "Game", "reserved_ids": [%d]}]}`, 900+i)
		}

		p := s.open("registry")
		s.t.Log("values are exact")
		p.see(".map", "20 of 12,345")
		p.see(panel("Definitions"), "every 10.9 s", "tolerance 1.005 s", "within 0.004")
		p.visit("registry/rpc?id=100")
		p.see(panel("Rules"), "One call in 10.9 s", "no further away than 0.004")

		for _, list := range []struct{ view, panel, cut, whole string }{
			{"registry?q=mod", "Modules", "The first 8 of 9.", "Mod8"},
			{"registry/module?name=Wide", "Reserved ids", "The first 100 of 120.", "20119"},
			{"registry/module?name=Wide", "History", "The first 8 of ", "The first 40 of "},
			{"player?id=ada", "Open intervals", "The first 50 of 60.", "All 60."},
			{"shards", "Latest events", "The first 10.", "All "},
			{"cluster", "Audit trail", "The first 5.", "Wide"},
		} {
			p.visit(list.view)
			p.see(panel(list.panel), list.cut)
			p.click(panel(list.panel)+" button", "Show more")
			p.see(panel(list.panel), list.whole)
		}
		p.visit("player?id=bob")
		p.see(panel("Moves"), "Only the latest 16 are kept.")
		p.visit("registry/module?name=Wide")
		p.checkLayout("module-cut")

		p.visit("registry/diff")
		p.paste("textarea", `{"modules": [`+joined(201, `{"name": "Rival%d", "reserved_ids": [1]}`)+`]}`)
		p.see(panel("What would happen"), "201 conflicts", "The first 200 of 201.")
		p.click("button", "Show more")
		p.see(panel("What would happen"), "Rival200")
	})
}

func TestShardsPastTheFirstTwoThousandAreListed(t *testing.T) {
	t.Parallel()
	s := startSite(t, node.Config{Store: connstate.Config{ShardTimeout: time.Hour}}, "")
	for i := range 2010 {
		s.post("/v1/shards/heartbeat", `{"shard": "s%04d", "mission": "m%[1]d"}`, i)
	}
	s.post("/v1/players/connect", `{"shard": "s2009", "identity": "ada", "mission": "m2009"}`)
	p := s.open("shards?skip=1950")
	p.see(".stats", "Players 1 ")
	p.click(".pager a", "Next")
	p.see(panel("Shards"), "s2009 Alive 1 m2009", "2,001–")
	p.seeNo("main .notice")
	p.visit("shards?q=m2008")
	p.see(panel("Shards"), "s2008 Alive 0 m2008")
}
