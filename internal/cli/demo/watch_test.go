package demo

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func TestWatchGivesEveryViewSomethingToShow(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(testkit.Context(t))
	ready, ended := make(chan string, 1), make(chan error, 1)
	go func() {
		ended <- Watch(ctx, "", func(addresses []string) error {
			ready <- addresses[0]
			return nil
		})
		close(ready)
	}()
	defer func() {
		stop()
		testkit.Must(t, <-ended)
	}()
	address, ok := <-ready
	if !ok {
		return
	}

	testnode.Get(t, address, "/").Want(t, http.StatusOK)
	for path, wanted := range map[string][]string{
		"/v1/shards/list":                          shardNames,
		"/v1/modules/history?module=Trader":        {`"version":2`, `"version":1`},
		"/v1/verdicts/traffic":                     {"rate_limited", "too_far", "not_owner", "wrong_target_type", "unregistered"},
		"/v1/players/get?player=rustybadger":       {"Trader.Buy", "rate_limited"},
		"/v1/activity/tail?backlog=1&kinds=shadow": {"Radio.Tune"},
		"/v1/activity/tail?backlog=1&kinds=move":   {`"kind":"move"`},
	} {
		testkit.Eventually(t, func() error {
			reply := testnode.Get(t, address, path)
			for _, part := range wanted {
				if !strings.Contains(reply.Body, part) {
					return fmt.Errorf("%s lacks %s: %.500s", path, part, reply.Body)
				}
			}
			return nil
		})
	}
}
