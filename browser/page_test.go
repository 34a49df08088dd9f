package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// A page is the console in a window with storage of its own. Its test fails if it
// logs anything, breaks the content security policy, or asks another origin.
type page struct {
	tb     testing.TB
	ctx    context.Context
	origin string

	mu sync.Mutex
	// left has the origins that the window has shown before.
	left     []string
	requests []string
	faults   []string
}

// open loads a view, such as "registry?q=buy", from the node at an address or a URL.
func open(tb testing.TB, address, view string) *page {
	tb.Helper()
	ctx, cancel := chromedp.NewContext(chromium(tb), chromedp.WithNewBrowserContext())
	p := &page{tb: tb, ctx: ctx, origin: originOf(address)}
	tb.Cleanup(func() {
		cancel()
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, fault := range p.faults {
			tb.Error(fault)
		}
	})
	testkit.Must(tb, chromedp.Listen(ctx, p.onEvent))
	p.resize(1280, 800)
	p.holdFocus(true)
	p.trustTestCertificates()
	p.do(chromedp.Navigate(p.origin + "#/" + view))
	return p
}

func originOf(address string) string {
	if strings.Contains(address, "://") {
		return address + "/"
	}
	return "http://" + address + "/"
}

// goTo loads another node's console in the same window.
func (p *page) goTo(address string) {
	p.tb.Helper()
	p.mu.Lock()
	p.left = append(p.left, p.origin)
	p.origin = originOf(address)
	p.mu.Unlock()
	p.do(chromedp.Navigate(originOf(address)))
}

func (p *page) onEvent(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		url := event.Request.URL
		p.requests = append(p.requests, url)
		isUnder := func(origin string) bool { return strings.HasPrefix(url, origin) }
		known := isUnder(p.origin) || slices.ContainsFunc(p.left, isUnder)
		if !known || strings.Contains(url+event.Request.URLFragment, "swt_") {
			p.faults = append(p.faults, "the page asked for "+url)
		}
	case *runtime.EventExceptionThrown:
		p.faults = append(p.faults, "the page threw "+event.ExceptionDetails.Exception.Description)
	case *runtime.EventConsoleAPICalled:
		p.faults = append(p.faults, fmt.Sprintf("the page called console.%s", event.Type))
	case *log.EventEntryAdded:
		// Tests take nodes away, and the browser logs each request that then fails.
		// It asks for the tab's icon again whenever the view changes.
		entry := event.Entry
		gone := entry.Source == "network" && (strings.Contains(entry.URL, "/v1/") || strings.HasSuffix(entry.URL, "/icon.svg"))
		// The browser applies autofocus with the next frame. A test may have focused the field by then.
		focusedFirst := strings.HasPrefix(entry.Text, "Autofocus processing was blocked")
		if !gone && !focusedFirst && entry.Level != "verbose" {
			p.faults = append(p.faults, fmt.Sprintf("the browser logged: %s %s", entry.Text, entry.URL))
		}
	}
}

// requested counts the requests so far whose URL holds part.
func (p *page) requested(part string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(p.requests), func(url string) bool { return !strings.Contains(url, part) }))
}

func run[T any](p *page, action chromedp.Action[T]) T {
	p.tb.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, time.Minute)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	testkit.Must(p.tb, err)
	return result
}

func (p *page) do(action chromedp.Action[chromedp.Void]) {
	p.tb.Helper()
	run(p, action)
}

// eval puts each argument into the script as a literal.
func eval[T any](p *page, script string, args ...any) T {
	p.tb.Helper()
	for i, arg := range args {
		literal, err := json.Marshal(arg)
		testkit.Must(p.tb, err)
		args[i] = literal
	}
	return run(p, chromedp.Evaluate[T](fmt.Sprintf(script, args...), chromedp.EvalAwaitPromise))
}

// text returns what the matching elements show, with each run of spaces as one.
func (p *page) text(selector string) string {
	p.tb.Helper()
	return eval[string](p, `[...document.querySelectorAll(%s)].map((e) => e.innerText).join(" ").replace(/\s+/g, " ")`, selector)
}

// see waits until the matching elements show each of parts.
func (p *page) see(selector string, parts ...string) {
	p.tb.Helper()
	testkit.Eventually(p.tb, func() error {
		text := p.text(selector)
		if missing := slices.IndexFunc(parts, func(part string) bool { return !strings.Contains(text, part) }); missing >= 0 {
			return fmt.Errorf("%s lacks %q; the page shows: %.3000s", selector, parts[missing], p.text("body"))
		}
		return nil
	})
}

// seeOnly waits until the matching elements show exactly that.
func (p *page) seeOnly(selector, wanted string) {
	p.tb.Helper()
	testkit.Eventually(p.tb, func() error {
		if text := strings.TrimSpace(p.text(selector)); text != wanted {
			return fmt.Errorf("%s shows %q, want %q", selector, text, wanted)
		}
		return nil
	})
}

// await waits until a script gives true.
func (p *page) await(script string, args ...any) {
	p.tb.Helper()
	testkit.Eventually(p.tb, func() error {
		if !eval[bool](p, "Boolean("+script+")", slices.Clone(args)...) {
			return fmt.Errorf("never true: %s %q; the page shows: %.3000s", script, args, p.text("body"))
		}
		return nil
	})
}

func (p *page) seeNo(selector string) {
	p.tb.Helper()
	p.await(`!document.querySelector(%s)`, selector)
}

// click uses the mouse on the first matching element that shows words.
func (p *page) click(selector, words string) {
	p.tb.Helper()
	const find = `[...document.querySelectorAll(%s)].find((e) => e.innerText.includes(%s))`
	p.await(find, selector, words)
	at := eval[[2]float64](p, `((e) => {
		e.scrollIntoView({block: "center"});
		const box = e.getClientRects()[0];
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(`+find+`)`, selector, words)
	p.do(chromedp.MouseClickXY(at[0], at[1]))
}

// press sends a key's text with the key itself, as a keyboard does. chromedp sends
// it apart, and so types it even if the page has taken the key.
func (p *page) press(keys ...string) {
	p.tb.Helper()
	for _, key := range strings.Join(keys, "") {
		events := kb.Encode(key)
		events[0].Text = events[1].Text
		for _, event := range []*input.DispatchKeyEventParams{events[0], events[len(events)-1]} {
			_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, *event)
			testkit.Must(p.tb, err)
		}
	}
}

// paste replaces what a field holds.
func (p *page) paste(selector, text string) {
	p.tb.Helper()
	p.click(selector, "")
	eval[bool](p, `document.activeElement.select(), document.execCommand("insertText", false, %s)`, text)
}

// firstDrawn changes the view as a link would, and returns its text before any answer.
func (p *page) firstDrawn(view string) string {
	p.tb.Helper()
	return eval[string](p, `new Promise((done) => {
		const read = () => done(document.body.innerText);
		addEventListener("hashchange", read, {once: true});
		const before = location.href;
		location.hash = "#/" + %s;
		if (location.href === before) read();
	})`, view)
}

// visit changes the view, and waits until it has loaded.
func (p *page) visit(view string) {
	p.tb.Helper()
	p.firstDrawn(view)
	p.await(`document.querySelector("h1") && !document.querySelector("[aria-busy]")`)
}

// panel selects the panel with that title.
func panel(title string) string { return fmt.Sprintf("section[aria-label=%q]", title) }
