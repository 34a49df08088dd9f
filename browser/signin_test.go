package browser

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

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
	node := testkit.NewNode(t, "n1")
	node.Secure(security)
	testkit.Must(t, node.Up(testkit.Context(t)))
	asAdmin := func(path, body string) testnode.Reply {
		header := http.Header{"Authorization": {"Bearer " + security.AdminToken}}
		return testnode.Send(t, http.MethodPost, node.Address(), path, body, header).Want(t, http.StatusOK)
	}
	reader := asAdmin("/v1/tokens/create", `{"name": "support", "role": "read"}`).Field("token")
	shard := asAdmin("/v1/tokens/create", `{"name": "game", "role": "shard", "shard": "eu-1"}`).Field("token")
	asAdmin("/v1/players/connect", `{"shard": "eu-1", "identity": "p-17", "claim": ["Shop"]}`)

	p := open(t, node.Address(), "player?id=p-17")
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
