package browser

import (
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func TestClusterViewFollowsFailures(t *testing.T) {
	t.Parallel()
	redis := testkit.Redis(t)
	nodes := testkit.Cluster(t, 3, "--redis", redis.URL())
	leader := testkit.Leader(t, nodes)
	rest := testkit.Except(nodes, leader)
	p := open(t, rest[0].Address(), "")
	p.see("main", "All 3 nodes are healthy", "Redis Healthy", "NATS Healthy Embedded, 2 of 2 peers")
	p.see(".node.leader", leader.ID, "Lag 0 entries")

	t.Log("the leader is killed")
	leader.Kill()
	next := testkit.Leader(t, rest)
	p.see(".node.leader h2", next.ID)
	p.see(".node.down h2", leader.ID)
	p.see("main", "1 of 3 nodes is down", next.ID+" became the leader", "NATS Partly linked")
	p.checkLayout("cluster-degraded")

	t.Log("Redis is killed, and comes back")
	redis.Kill()
	p.see("main", "Redis Down")
	p.visit("shards")
	p.see("main", "Not available just now")
	testkit.Must(t, redis.Up(testkit.Context(t)))
	p.see("main", "No shard has called yet")

	t.Log("the quorum is lost")
	rest[1].Kill()
	p.visit("registry")
	p.see("main", "This may be behind")
	p.visit("cluster")
	p.see("main", "Too few voters")

	t.Log("the console's own node is killed, and all come back")
	rest[0].Kill()
	p.see(".banner", rest[0].ID+" does not answer")
	p.seeNo(".banner a") // the others are known to be down
	p.see(".outdated .nodes", "n1", "n2", "n3")
	p.checkLayout("disconnected")
	for _, stopped := range nodes {
		testkit.Must(t, stopped.Start())
	}
	p.see("main", "All 3 nodes are healthy")
	p.seeNo(".banner, .outdated")
}

func TestBannerForAFrozenNode(t *testing.T) {
	t.Parallel()
	nodes := testkit.Cluster(t, 3, "--redis", testkit.Redis(t).URL())
	p := open(t, nodes[0].Address(), "registry")
	p.see("main", "Nothing is defined yet")
	nodes[1].Kill()
	p.visit("cluster")
	p.see(".node.down h2", "n2")
	p.seeOnly(".node:not(.down) h2", "n1 n3")
	p.visit("registry")

	// The page's own timers measure the time, so a slow machine delays both alike. Each look at
	// the node gets a deadline, and the first that it misses starts a second after the last answer.
	eval[bool](p, `window.bannerInTime = new Promise((done) => {
		const send = fetch;
		window.fetch = (url, request) => {
			if (!request.body.includes("quick")) return send(url, request);
			const deadline = setTimeout(() => done(Boolean(document.querySelector(".banner"))), 3500);
			window.looked = true;
			return send(url, request).finally(() => clearTimeout(deadline));
		};
	}), true`)
	p.await(`window.looked`)
	nodes[0].Signal(syscall.SIGSTOP)
	frozen := time.Now()
	p.see(".banner", "n1 does not answer")
	t.Logf("the banner came after %v", time.Since(frozen))
	if !eval[bool](p, `bannerInTime`) {
		t.Error("no banner 3.5 s into a request without an answer")
	}
	p.seeOnly(".banner a", "Open on n3")
	nodes[0].Signal(syscall.SIGCONT)
	p.seeNo(".banner")
}

func TestHiddenPageMakesNoRequests(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{}).Address()
	p := open(t, address, "cluster")
	p.see("main", "The node is healthy")
	window, err := chromedp.Call(p.ctx, browser.GetWindowForTarget, browser.GetWindowForTargetParams{})
	testkit.Must(t, err)
	setWindow := func(state browser.WindowState) {
		_, err := chromedp.Call(p.ctx, browser.SetWindowBounds, browser.SetWindowBoundsParams{
			WindowID: window.WindowID, Bounds: &browser.Bounds{WindowState: state},
		})
		testkit.Must(t, err)
	}

	p.holdFocus(false)
	setWindow(browser.WindowStateMinimized)
	p.await(`document.hidden`)
	before := p.requested("/v1/")
	// Wait until a second page has polled four times.
	open(t, address, "cluster").await(`document.querySelectorAll(".pulse .good").length >= 4`)
	if asked := p.requested("/v1/") - before; asked > 0 {
		t.Errorf("the hidden page made %d requests", asked)
	}

	beats := eval[int](p, `document.querySelectorAll(".pulse .good").length`)
	setWindow(browser.WindowStateNormal)
	p.await(`document.querySelectorAll(".pulse .good").length > %s + 1`, beats)
}
