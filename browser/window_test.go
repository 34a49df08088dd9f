package browser

import (
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func (p *page) resize(width, height int64) {
	p.tb.Helper()
	p.do(chromedp.EmulateViewport(width, height))
}

// holdFocus keeps the windows of other tests from taking the focus. A page that
// holds it also counts as visible.
func (p *page) holdFocus(hold bool) {
	p.tb.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: hold})
	testkit.Must(p.tb, err)
}

// trustTestCertificates lets the window load from the tests' own TLS servers.
func (p *page) trustTestCertificates() {
	p.tb.Helper()
	_, err := chromedp.Call(p.ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true})
	testkit.Must(p.tb, err)
}

// prefer sets the system's colour scheme: light or dark.
func (p *page) prefer(scheme string) {
	p.tb.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	testkit.Must(p.tb, err)
}
