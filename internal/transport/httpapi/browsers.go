package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/shardwarden/shardwarden/api"
)

// Names are the host names under which a browser may reach a node. Ports are ignored.
type Names struct {
	// Own are the addresses that it listens on and advertises.
	Own []string
	// Allowed are the operator's additions, such as a proxy's name.
	Allowed []string
}

func listed(hosts []string, name string) bool {
	return slices.ContainsFunc(hosts, func(host string) bool { return nameOf(host) == name })
}

// nameOf returns a host name in lower case, without its port or a final dot.
func nameOf(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

// checkBrowser keeps web pages from using a visitor's browser against the node.
//
// Any page can post to the node, since it ignores Content-Type, but the browser then
// names the page in Origin. A page can also point its own DNS name at the node (DNS
// rebinding). That gains nothing if a token is needed, and otherwise shows in Host.
func (names Names) checkBrowser(r *http.Request, needsTokens bool) error {
	if origin := r.Header.Get("Origin"); origin != "" && !names.isOwnOrigin(origin, r.Host) {
		return api.Errorf(api.CodePermissionDenied, "a page from %.100q may not call this node", origin)
	}
	if needsTokens {
		return nil
	}
	name := nameOf(r.Host)
	if _, err := netip.ParseAddr(name); err == nil || name == "" || name == "localhost" || listed(names.Own, name) || listed(names.Allowed, name) {
		return nil
	}
	return api.Errorf(api.CodePermissionDenied, "this node needs no token, so it answers only to its own names; to add %.100q, use --allow-host", name)
}

func (names Names) isOwnOrigin(origin, host string) bool {
	page, err := url.Parse(origin)
	if err != nil || page.Host == "" {
		return false
	}
	if strings.EqualFold(page.Host, host) {
		return true
	}
	// Behind a proxy that rewrites Host, only an allowed name can match.
	return page.Port() == "" && listed(names.Allowed, nameOf(page.Host))
}
