package browser

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

// liftRow presses Enter twice on the button of the interval with exactly that scope.
func (p *page) liftRow(scope string) {
	p.tb.Helper()
	const row = `[...document.querySelectorAll("tbody tr:has(button)")].find((row) => row.querySelector("small")?.textContent === %s)`
	p.await(row, scope)
	eval[bool](p, row+`.querySelector("button").focus(), true`, scope)
	p.press(kb.Enter, kb.Enter)
}

// seeResult waits for the result of a lift, which must be on the screen and uncovered.
func (p *page) seeResult(words string) {
	p.tb.Helper()
	p.seeOnly(".toast .notice", words)
	p.await(`((notice, box = notice.getBoundingClientRect()) =>
		[box.top + 1, box.bottom - 1].every((y) => notice.contains(document.elementFromPoint(box.x + box.width / 2, y)))
	)(document.querySelector(".toast .notice"))`)
}

func TestALiftTakesExactlyItsRow(t *testing.T) {
	onBothSites(t, node.Config{}, func(s *site) {
		const call = `{"shard": %q, "calls": [{"rpc_id": %d, "side": "server", "method": %q,
			"sender": {"identity": "ada", "player": {"identity": "ada", "position": [0, 0, 0]}}, "target": {"id": %q, "position": [0, 0, 0]}}]}`
		rows := []struct {
			scope, shard   string
			rpc            int
			method, target string
		}{
			{"heal · t1", "eu", healID, "heal", "t1"},
			{"t1", "eu", healID, "", "t1"},
			{"", "eu", healID, "", ""},
			{"heal", "eu", healID, "heal", ""},
			{"t1 · eu", "eu", tradeID, "", "t1"},
			{"t1 · us", "us", tradeID, "", "t1"},
			{"cure · t1", "eu", healID, "cure", "t1"},
			{"heal · t2", "eu", healID, "heal", "t2"},
		}
		for _, row := range rows {
			s.post("/v1/check", call, row.shard, row.rpc, row.method, row.target).Want(s.t, 200, "verdicts.0.accepted", "true")
		}
		p := s.open("player?id=ada")
		p.resize(375, 500)
		intervals := panel("Open intervals")
		for i, row := range rows[:5] {
			p.liftRow(row.scope)
			p.await(`document.querySelectorAll(%s).length === %s`, intervals+" tbody tr", len(rows)-1-i)
			p.seeResult("Lifted 1 interval. The audit trail has it.")
			p.await(`document.activeElement.matches(%s)`, intervals)
		}
		p.checkLayout("player-lifted")
		for i, row := range rows {
			reason := ""
			if i >= 5 {
				reason = "rate_limited"
			}
			s.post("/v1/check", call, row.shard, row.rpc, row.method, row.target).Want(s.t, 200, "verdicts.0.reason", reason)
		}

		s.t.Log("someone else is quicker")
		p.await(`document.querySelectorAll(%s).length === %s`, intervals+" tbody tr", len(rows))
		eval[bool](p, `window.button = document.querySelector("td button"), button.click(), true`)
		s.post("/v1/players/clear", `{"identity": "ada", "all_intervals": true}`)
		eval[bool](p, `button.click(), true`) // whether or not its row has gone by now
		p.seeResult("Nothing was lifted. It was already gone.")
		p.click(".toast button", "Dismiss")
		p.seeNo(".toast *")
		p.await(`document.activeElement !== document.body`)
	})
}

func TestALiftWithoutAQuorumIsNotCalledAudited(t *testing.T) {
	t.Parallel()
	nodes := testkit.Cluster(t, 3, "--redis", testkit.Redis(t).URL(), "--store-timeout", "1m")
	testnode.Endpoint{TB: t, Address: nodes[0].Address()}.Post("/v1/players/connect", `{"shard": "eu", "identity": "ada", "claim": ["Shop"]}`)
	p := open(t, nodes[0].Address(), "player?id=ada")
	p.see(panel("Marks"), "Shop")
	nodes[1].Kill()
	nodes[2].Kill()
	p.click("button", "Take back")
	p.click("button", "Confirm")
	p.seeResult("Lifted 1 mark. The audit trail could not be written, so see the node's log.")
}
