package browser

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

// fill registers modules Mod00000 and so on. Each has 100 ids, 100 free ones after
// them, and definitions Call0 and so on.
func fill(tb testing.TB, address string, modules, rpcsEach int) {
	tb.Helper()
	var batch []string
	for m := range modules {
		first := 100_000 + 200*m
		var rpcs []string
		for r := range rpcsEach {
			rpcs = append(rpcs, fmt.Sprintf(`{"name": "Call%d", "id": %d, "direction": "client_to_server", "min_interval_ms": 250}`, r, first+r))
		}
		batch = append(batch, fmt.Sprintf(`{"name": "Mod%05d", "range": {"min": %d, "max": %d}, "rpcs": [%s]}`, m, first, first+99, strings.Join(rpcs, ",")))
		if len(batch)*rpcsEach >= 10_000 || m == modules-1 {
			apply(tb, address, batch...)
			batch = nil
		}
	}
}

func apply(tb testing.TB, address string, modules ...string) {
	tb.Helper()
	testnode.Post(tb, address, "/v1/registry/apply", `{"modules": [`+strings.Join(modules, ",")+`]}`).Want(tb, http.StatusOK)
}

func shop(version, intervalMS int) string {
	return fmt.Sprintf(`{"name": "Shop", "version": %d, "range": {"min": 1000, "max": 1099}, "reserved_ids": [-5, 1050, 1500, 1501], "rpcs": [
		{"name": "Buy", "id": 1001, "direction": "client_to_server", "require_alive_sender": true, "min_interval_ms": %d}]}`, version, intervalMS)
}

func TestRegistry(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{}).Address()
	apply(t, address, shop(1, 200))
	apply(t, address, shop(2, 90_000))
	p := open(t, address, "registry")

	t.Log("the map has owners and gaps, in order")
	p.see(".map", "999 free from 1 Shop 1000–1099 1 of 100 400 free from 1100 Shop 1500–1501 Reserved 18,067,498 free from 1502")

	t.Log("a definition has its rules and its history")
	p.click(".map a", "Shop")
	p.see(".stats", "1000–1099", "Version 2", "-5, 1050, 1500, 1501")
	p.click("td a", "Buy")
	p.see(panel("Rules"), "The sender is alive", "One call in 1 min 30 s", "min_interval_ms: 90000")
	p.see(panel("History"), "version 2", "min_interval_ms 200 → 90000", "version 1")

	t.Log("many modules become groups, which open")
	p.visit("registry")
	fill(t, address, 300, 3)
	p.see("main", "901 definitions in 310 modules", "1–50 of 901")
	p.checkLayout("registry-groups")
	p.click(".group:nth-child(4) a", "21 modules")
	p.see(".map", "Mod00020 104000–104099 3 of 100 100 free from 104100 Mod00021")
	p.checkLayout("registry-group")
	p.click(".pager a", "Next")
	p.see(".pager", "51–100 of 901")

	t.Log("a search finds definitions, and the owner of an id")
	p.paste(".search input", "mod00123 CALL2")
	p.see(panel("Definitions"), "1 match", "Call2 Mod00123 124602")
	p.paste(".search input", "1077")
	p.see(panel("Modules"), "Shop")
	p.paste(".search input", "no such thing")
	p.see("main", "No definition matches")
	p.paste(".search input", strings.Repeat("a ", 9))
	p.see("main", "Query has 9 words")

	for view, words := range map[string]string{
		"registry/rpc?id=7": "has no definition", "registry/module?name=shop": "No such module", "constructor": "no such view",
		"registry?skip=5000&from=x&to=-1": "None of 901",
	} {
		p.visit(view)
		p.see("main", words)
	}
	if p.requested("/v1/registry/dump") > 0 {
		t.Error("the console asked for a dump")
	}
}

func TestManifestShowsItsDiffAndConflicts(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{}).Address()
	apply(t, address, `{"name": "Shop", "range": {"min": 1000, "max": 1099}, "rpcs": [{"name": "Buy", "id": 1001, "direction": "client_to_server"}]}`)
	p, outcome := open(t, address, "registry/diff"), panel("What would happen")

	p.paste("textarea", `modules:
  - name: Shop
    rpcs:
      - name: Buy
        id: 1001
        direction: client_to_server
        max_distance: 3
      - name: Sell
        id: 1002
        direction: client_to_server
`)
	p.see(outcome, "make 1 change", "differs Shop.Buy", "max_distance 0 → 3", "created Shop.Sell")
	p.checkLayout("diff")
	p.click("label", "Replace")
	p.see(outcome, "make 2 changes", "updated Shop.Buy")

	p.paste("textarea", "modules:\n  - name: Rival\n    range: {min: 1050, max: 1149}\n")
	p.see(outcome, "1 conflict", "range_overlap", "1000-1099 of Shop")
	p.checkLayout("diff-conflict")
	p.paste("textarea", "modules:\n  - name: Shop\n    rnage: {}\n")
	p.see(outcome, "line 3", "rnage")
	p.paste("textarea", "modules:\n  - name: Shop\n    range: {min: 1000, max: 1099}\n")
	p.see(outcome, "Nothing would change", "revision 1.")
}

func TestAManifestIsComparedWithTheLiveRegistry(t *testing.T) {
	onBothSites(t, node.Config{}, func(s *site) {
		p, outcome := s.open("registry/diff"), panel("What would happen")
		p.paste("textarea", "modules:\n  - name: Mine\n    range: {min: 2000, max: 2099}\n")
		p.see(outcome+" .notice.good", "make 1 change")
		s.post("/v1/registry/apply", `{"modules": [{"name": "Rival", "range": {"min": 2050, "max": 2149}}]}`)
		p.see(outcome, "1 conflict", "2050-2149 of Rival")
		p.seeNo(".notice.good")

		s.t.Log("an error in the text hides that conflict")
		p.paste("textarea", "modules:\n  - name: Mine\n    range: {min: 2000, max: 2099}\n    rcps: []\n")
		p.see(outcome, "1 conflict", "rcps", "More may follow")
	})
}

// Each figure ends when the result has been painted.
func BenchmarkLargeRegistry(b *testing.B) {
	const painted = `new Promise(function look(done) {
		requestAnimationFrame(() => document.querySelector(%s)?.textContent.includes(%s) ? setTimeout(done, 0, true) : look(done));
	})`
	for _, modules := range []int{1000, 19_990} {
		address := testnode.Start(b, node.Config{}).Address()
		fill(b, address, modules, 100_000/modules)
		p := open(b, address, "cluster")
		b.Run(fmt.Sprintf("modules=%d/open", modules), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				p.visit("nowhere")
				b.StartTimer()
				eval[bool](p, `location.hash = "#/registry", Promise.all([`+painted+`,`+painted+`]).then(Boolean)`, ".map", "modules", ".pager", "1–50")
			}
		})
		b.Run(fmt.Sprintf("modules=%d/search", modules), func(b *testing.B) {
			for m := 0; b.Loop(); m++ {
				name := fmt.Sprintf("Mod%05d", 999-m%900)
				eval[bool](p, `location.hash = "#/registry?q=" + %s, `+painted, name+"+call3", panel("Definitions")+" td:nth-child(2)", name)
			}
		})
	}
}
