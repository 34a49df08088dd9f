package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/shardwarden/shardwarden/api"
)

// Names are those under which a browser may know a node. Ports are ignored.
type Names struct {
	// Own are the addresses that it listens on and advertises.
	Own []string
	// Allowed are the operator's additions, such as a proxy's name.
	Allowed []string
}

func listed(hosts []string, name string) bool {
	return slices.ContainsFunc(hosts, func(host string) bool { return nameOf(host) == name })
}

// nameOf drops the port.
func nameOf(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

// vet keeps web pages from using a visitor's browser against the node. Any page
// can post to it, since it ignores Content-Type, but the browser then says which.
// A page can also point its own name at the node. That gains nothing where a token
// is needed; elsewhere the name in Host gives it away.
func (names Names) vet(r *http.Request, needsTokens bool) error {
	if origin := r.Header.Get("Origin"); origin != "" {
		// Behind a proxy that rewrites Host, only an allowed name can match.
		page, err := url.Parse(origin)
		if err != nil || page.Host == "" || (!strings.EqualFold(page.Host, r.Host) && (page.Port() != "" || !listed(names.Allowed, nameOf(page.Host)))) {
			return api.Errorf(api.CodePermissionDenied, "a page from %.100q may not call this node", origin)
		}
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
