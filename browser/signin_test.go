package browser

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func (p *page) signIn(token string) {
	p.tb.Helper()
	p.paste("input[type=password]", token)
	p.press(kb.Enter)
}

func TestSignIn(t *testing.T) {
	t.Parallel()
	security, err := rig.NewSecurity(t.TempDir())
	testkit.Must(t, err)
	n1 := testkit.NewNode(t, "n1")
	n1.Secure(security)
	testkit.Must(t, n1.Up(testkit.Context(t)))
	asAdmin := func(path, body string) testnode.Reply {
		header := http.Header{"Authorization": {"Bearer " + security.AdminToken}}
		return testnode.Send(t, http.MethodPost, n1.Address(), path, body, header).Want(t, http.StatusOK)
	}
	reader := asAdmin("/v1/tokens/create", `{"name": "support", "role": "read"}`).Field("token")
	shard := asAdmin("/v1/tokens/create", `{"name": "game", "role": "shard", "shard": "eu-1"}`).Field("token")
	asAdmin("/v1/players/connect", `{"shard": "eu-1", "identity": "p-17", "claim": ["Shop"]}`)

	p := open(t, n1.Address(), "player?id=p-17")
	p.see("h1", "Sign in")
	p.checkLayout("sign-in")
	p.signIn("swt_" + "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	p.see(".notice", "This cluster has no such token")
	p.signIn("sécret →")
	p.see(".notice", "That is not a token")

	t.Log("a read token leads to the view of the link, without an admin's buttons, and survives a reload")
	p.signIn(reader)
	p.see(panel("Marks"), "Shop")
	p.seeNo("td button")
	p.do(chromedp.Reload())
	p.see("body", "support · read", "Holder eu-1")
	if kept := eval[string](p, `JSON.stringify(localStorage) + document.cookie + location.hash`); kept != "{}#/player?id=p-17" {
		t.Errorf("outside the tab's own storage, the browser holds %s", kept)
	}

	t.Log("a revocation signs out")
	asAdmin("/v1/tokens/revoke", `{"id": "support"}`)
	p.see("main", "Sign in", "was revoked")

	t.Log("a shard token sees nothing that the last one read, and is told why")
	p.signIn(shard)
	p.see("main", "This token may not see that", "--role read")
	p.seeNo(".subject")
	p.visit("cluster")
	p.see("main", "The node is healthy", "This token may not see that")
	p.checkLayout("weak-token")

	p.click("[aria-label='Sign out']", "")
	p.see("h1", "Sign in")
	p.await(`sessionStorage.length === 0`)
}

func TestSignOutLeavesNothingBehind(t *testing.T) {
	onBothSites(t, node.Config{}, func(s *site) {
		config, token := withTokens(s.t, node.Config{})
		other := testnode.Start(s.t, config).Address()
		first, firstToken := s.console, s.token
		if firstToken == "" {
			first, firstToken = testnode.Start(s.t, config).Address(), token
		}
		p := open(s.t, first, "registry/diff")
		signInToAnEmptyField := func() {
			p.signIn(firstToken)
			p.await(`document.querySelector("textarea")?.value === ""`)
			p.paste("textarea", "modules: [{name: Unannounced, reserved_ids: [7000]}]")
			p.see(panel("What would happen"), "Unannounced")
		}
		signInToAnEmptyField()
		p.click("[aria-label='Sign out']", "")

		// A browser may keep a page that is left. It loads one that has opened a window anew.
		for _, opensWindow := range []bool{false, true} {
			signInToAnEmptyField()
			eval[bool](p, `window.kept = true, %s === "true" && open() !== null`, strconv.FormatBool(opensWindow))
			p.goTo(other)
			p.signIn(token)
			p.click("[aria-label='Sign out']", "")
			p.see("h1", "Sign in")
			p.back(first)
			p.see("h1", "Sign in")
			p.await(`sessionStorage.length === 0`)
		}
		p.await(`!window.kept`)
		signInToAnEmptyField()
	})
}

// back presses the browser's Back button, and waits for the console at address.
func (p *page) back(address string) {
	p.tb.Helper()
	eval[bool](p, `setTimeout(() => history.back()), true`)
	testkit.Eventually(p.tb, func() error {
		// This fails while one page replaces the other.
		url, err := chromedp.Run(p.ctx, chromedp.Evaluate[string](`location.href`))
		if err == nil && !strings.HasPrefix(url, originOf(address)) {
			return fmt.Errorf("the window shows %s", url)
		}
		return err
	})
}
