package bus

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

var errBadURL = errors.New("each NATS URL must look like nats://[user:password@]host:port, with special characters percent-encoded")

// hostsOf names the servers in a list of URLs, without their credentials. It also
// refuses what nats.go would quote in an error, or dial by mistake: an unescaped
// character can turn the start of a password into a host or a port.
func hostsOf(list string) (string, error) {
	var hosts []string
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		// In a list with credentials, a later entry without a scheme may be the rest of a
		// password that has a comma. It gets no default scheme, and so is refused.
		if !strings.Contains(entry, "://") && (len(hosts) == 0 || !strings.Contains(list, "@")) {
			entry = "nats://" + entry
		}
		parsed, err := url.Parse(entry)
		if err != nil || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, parsed.Scheme) || parsed.Hostname() == "" ||
			strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") {
			return "", errBadURL
		}
		hosts = append(hosts, parsed.Host)
	}
	if len(hosts) == 0 {
		return "", errBadURL
	}
	return strings.Join(hosts, ", "), nil
}
