package browser

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the views, to look at")

// checkLayout checks that the view fits a desktop and a phone, and takes its pictures if
// they were asked for.
func (p *page) checkLayout(name string) {
	p.tb.Helper()
	for _, screen := range []struct {
		name, scheme  string
		width, height int64
	}{{"phone", "light", 375, 740}, {"dark", "dark", 1280, 800}, {"light", "light", 1280, 800}} {
		p.prefer(screen.scheme)
		p.resize(screen.width, screen.height)
		overflowing := eval[string](p, `[document.documentElement, ...document.querySelectorAll(".panel, .scroller, .node, .stat")]
			.filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.ariaLabel ?? e.nodeName + "." + e.className).join()`)
		if overflowing != "" {
			p.tb.Errorf("%s, %s: too wide: %s", name, screen.name, overflowing)
		}
		if screen.name == "phone" {
			p.checkTapTargets(name)
		}
		if *screenshots != "" {
			p.resize(screen.width, eval[int64](p, `document.documentElement.scrollHeight`))
			testkit.Must(p.tb, os.MkdirAll(*screenshots, 0o750))
			testkit.Must(p.tb, os.WriteFile(filepath.Join(*screenshots, name+"-"+screen.name+".png"), run(p, chromedp.CaptureScreenshot()), 0o600))
			p.resize(screen.width, screen.height)
		}
	}
}

func (p *page) checkTapTargets(name string) {
	p.tb.Helper()
	small := eval[string](p, `[...document.querySelectorAll("a, button, input, textarea")].map((e) => e.closest("label") ?? e)
		.filter((e, _, __, box = e.getBoundingClientRect()) => e.checkVisibility() && Math.min(box.width, box.height) < 43.9)
		.map((e) => e.ariaLabel ?? e.innerText).join()`)
	if small != "" {
		p.tb.Errorf("%s: too small for a finger: %s", name, small)
	}
}

func TestEveryViewOfTheDemo(t *testing.T) {
	t.Parallel()
	command := &rig.Process{
		Path: testkit.Binary(t), LogPath: filepath.Join(t.TempDir(), "demo.log"), Env: []string{"TMPDIR=" + t.TempDir()},
		Args: []string{"demo", "--watch", "--redis", testkit.Redis(t).URL()},
	}
	testkit.Must(t, command.Start())
	defer command.Kill()
	var printed []string
	testkit.Eventually(t, func() error {
		printed = regexp.MustCompile(`http://(\S+)/`).FindStringSubmatch(command.Log())
		if printed == nil {
			return fmt.Errorf("the demo gives no address: %s", command.Log())
		}
		return nil
	})

	p := open(t, printed[1], "cluster")
	for _, stop := range []struct{ name, view, words string }{
		{"registry", "registry", "BaseBuilding"},
		{"search", "registry?q=trad", "3 matches"},
		{"module", "registry/module?name=Trader", "version 1"},
		{"traffic", "traffic", "Would refuse"},
		{"definition", "registry/rpc?id=24174002", "accepted in shadow"},
		{"offenders", "player", "RustyBadger"},
		{"player", "player?id=RustyBadger", "rate_limited"},
		{"shards", "shards", "Moved from"},
		{"cluster", "cluster", "All 3 nodes are healthy"},
	} {
		p.visit(stop.view)
		p.see("main", stop.words)
		p.checkLayout(stop.name)
	}

	command.Signal(syscall.SIGINT)
	if code, err := command.Wait(testkit.Context(t)); code != 0 || err != nil {
		t.Errorf("after Ctrl-C the demo ends with %d (%v): %s", code, err, command.Log())
	}
}

func TestEveryViewOfANewNode(t *testing.T) {
	t.Parallel()
	p := open(t, testnode.Start(t, node.Config{}).Address(), "cluster")
	for view, words := range map[string]string{
		"cluster": "Redis Not used", "registry": "Nothing is defined yet", "registry/diff": "Paste a manifest",
		"traffic": "No calls in this window", "player": "Find a player", "shards": "No shard has called yet",
	} {
		p.visit(view)
		p.see("main", words)
		p.checkLayout("empty-" + strings.ReplaceAll(view, "/", "-"))
	}
}

func TestLongestNamesFit(t *testing.T) {
	t.Parallel()
	address, long := testnode.Start(t, node.Config{}).Address(), strings.Repeat("W", 200)
	apply(t, address, `{"name": "`+long+`", "range": {"min": 1, "max": 9}, "rpcs": [
		{"name": "`+long+`", "id": 1, "direction": "client_to_server", "target_type": "`+long+`"}]}`)
	shard := startShard(t, address, long)
	connect(t, shard, long, long[:64], long)
	check(t, shard, 1, long, long, 1, "wrong_target_type")
	p := open(t, address, "player?id="+long)
	p.see("main", "wrong_target_type")
	for _, view := range []string{"player?id=" + long, "registry", "registry/module?name=" + long, "registry/rpc?id=1", "traffic", "shards"} {
		p.visit(view)
		name, _, _ := strings.Cut(view, "?")
		p.checkLayout("long-" + filepath.Base(name))
	}
}
