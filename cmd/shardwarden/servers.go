package main

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
)

const (
	// startWait is how long a command waits for a node that may be starting.
	startWait = 5 * time.Second
	startPoll = 50 * time.Millisecond
	// probeTimeout is how long a silent node delays the next one in --server.
	probeTimeout = 2 * time.Second
)

// stillStarting matches the errors with which a starting node turns a request away: first
// while it waits for Redis or NATS, and then while it catches up.
var stillStarting = regexp.MustCompile(`^the node is waiting for |caught up with the cluster`)

// servers returns the addresses in --server.
func (r *remote) servers() []string {
	return strings.FieldsFunc(r.Server, func(letter rune) bool { return letter == ',' || unicode.IsSpace(letter) })
}

// onFirstNode calls ask with each address in --server, until a node takes the request. If
// none does, it starts over for up to startWait. It never repeats a request that a node may
// have carried out.
func (r *remote) onFirstNode(ctx context.Context, credentials httpclient.Credentials, ask func(server string) error) error {
	waiting, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	servers := r.servers()
	// A ready node is preferred. If there is none, one that is only alive may still answer.
	probe := "/readyz"
	for {
		var err error
		for i, server := range servers {
			if i < len(servers)-1 && !passes(ctx, credentials, server, probe) {
				continue
			}
			err = ask(server)
			if !wasTurnedAway(err) {
				return err
			}
		}
		probe = "/livez"
		select {
		case <-time.After(startPoll):
		case <-waiting.Done():
			return err
		}
	}
}

// passes finds a frozen or unready node before it is given a request, which could not be repeated then.
func passes(ctx context.Context, credentials httpclient.Credentials, server, probe string) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := credentials.Do(ctx, http.MethodGet, server, probe, nil)
	return err == nil || !api.AsError(err).Temporary()
}

// wasTurnedAway reports whether a request is known to have had no effect, because its node
// is down or starting.
func wasTurnedAway(err error) bool {
	failure, _ := errors.AsType[*api.Error](err)
	return httpclient.NeverSent(err) || failure.Temporary() && stillStarting.MatchString(failure.GetMessage())
}
