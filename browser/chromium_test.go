package browser

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

var stopChromium = func() {}

func TestMain(m *testing.M) {
	defer func() { stopChromium() }()
	m.Run()
}

func findChromium() (string, error) { return exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium")) }

var startChromium = sync.OnceValues(func() (context.Context, error) {
	path, err := findChromium()
	if err != nil {
		return nil, err
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it does not start otherwise
	)
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(allocator)
	stopChromium = func() {
		cancel()
		release()
	}
	if err := chromedp.Do(ctx); err != nil {
		return nil, fmt.Errorf("starting %s: %w", path, err)
	}
	return ctx, nil
})

// chromium returns the one browser of all tests.
func chromium(tb testing.TB) context.Context {
	tb.Helper()
	if _, err := findChromium(); err != nil && os.Getenv("TEST_SKIPS_NOTHING") == "" {
		tb.Skip("needs chromium; make test-console gets it")
	}
	ctx, err := startChromium()
	testkit.Must(tb, err)
	return ctx
}
