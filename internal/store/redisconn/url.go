package redisconn

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

var (
	errBadURL    = errors.New("the Redis URL must look like host:port or redis://[user:password@]host:port, with special characters percent-encoded")
	knownOptions = []string{"addr", "master_name", "sentinel_username", "sentinel_password"}
)

// parseURL quotes nothing in its errors. It is strict, because an unescaped
// character can turn the start of a password into a host or a port, which would
// be dialled and logged.
func parseURL(text string) (*redis.Options, url.Values, error) {
	if isHostPort(text) {
		text = "redis://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || (parsed.Scheme != "redis" && parsed.Scheme != "rediss") || parsed.Hostname() == "" || strings.Contains(text, "#") {
		return nil, nil, errBadURL
	}
	query, err := url.ParseQuery(parsed.RawQuery)
	if err != nil || strings.Contains(parsed.Path, "@") {
		return nil, nil, errBadURL
	}
	for name := range query {
		if !slices.Contains(knownOptions, name) {
			return nil, nil, fmt.Errorf("the Redis URL has an unknown option; the options are %s", strings.Join(knownOptions, ", "))
		}
	}
	for _, address := range query["addr"] {
		if !isHostPort(address) {
			return nil, nil, errors.New("each addr in the Redis URL must be host:port")
		}
	}
	parsed.RawQuery = ""
	first, err := redis.ParseURL(parsed.String())
	if err != nil || first.DB < 0 {
		return nil, nil, errors.New("the path of the Redis URL must be a database number")
	}
	if !isHostPort(first.Addr) {
		return nil, nil, errBadURL
	}
	return first, query, nil
}

func isHostPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	return err == nil && portErr == nil && number > 0 && host != "" && !strings.ContainsAny(host, "@/")
}
