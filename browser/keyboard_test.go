package browser

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

// tabTo presses Tab until the focused element shows words.
func (p *page) tabTo(words string) {
	p.tb.Helper()
	for range 100 {
		p.press(kb.Tab)
		if eval[bool](p, `document.activeElement !== document.body && document.activeElement.innerText.includes(%s)`, words) {
			return
		}
	}
	p.tb.Fatalf("Tab never reaches %q", words)
}

func TestKeyboardAlone(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{}).Address()
	fill(t, address, 20, 3)
	p := open(t, address, "cluster")
	p.see("h1", "Cluster")
	p.press(kb.Tab)
	p.see(":focus", "Skip to content")
	p.press(kb.Enter)
	p.see("h1:focus", "Cluster")

	p.press("2")
	p.see("h1:focus", "Registry")
	p.press("/", "00012 call1") // digits in a field are no shortcuts
	p.see(panel("Definitions"), "1 match")
	p.tabTo("Call1")
	p.press(kb.Enter)
	p.see(panel("Rules"), "min_interval_ms: 250")
	p.await(`document.title === "Call1 · Shardwarden"`)

	eval[bool](p, `history.back(), true`)
	p.await(`document.querySelector(".search input")?.value === "00012 call1"`)
	p.press("/", kb.Escape)
	p.await(`document.querySelector(".search input:not(:focus)")?.value === "00012 call1"`)
	p.press("5")
	p.see("h1:focus", "Shards")
}

func TestLiveUpdateKeepsFocusAndScroll(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{}).Address()
	fill(t, address, 10, 4)
	p := open(t, address, "registry")
	p.see("main", "40 definitions")
	const place = `document.activeElement.href + " at " + Math.round(document.activeElement.getBoundingClientRect().y / 4)`
	p.await(`document.querySelectorAll("tbody tr").length === 40`)
	before := eval[string](p, `document.querySelector("tbody tr:nth-child(30) a").focus(), window.held = document.activeElement, `+place)
	p.await(`scrollY > 0`)

	apply(t, address, shop(1, 200)) // its row comes first
	p.see("main", "41 definitions", "Buy Shop")
	p.await(`document.activeElement === held`)
	if after := eval[string](p, place); after != before {
		t.Errorf("the focus was on %s, and is on %s", before, after)
	}
}

func TestThemeFollowsTheSystemUntilChosen(t *testing.T) {
	t.Parallel()
	p := open(t, testnode.Start(t, node.Config{}).Address(), "cluster")
	const dark = `parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128`
	p.prefer("light")
	p.await("!(" + dark + ")")
	p.prefer("dark")
	p.await(dark)
	p.click("[aria-label^=Theme]", "")
	p.do(chromedp.Reload())
	p.await("document.querySelector('h1') && !(" + dark + ")")
}
