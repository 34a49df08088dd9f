package node

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/httpclient"
)

const (
	seedWait = 2 * time.Second
	maxSeeds = 64
)

// seeds turns the HTTP addresses of --join into Raft addresses. Names are looked
// up each time, and every address behind a name counts.
func seeds(join []string) func(context.Context) ([]string, error) {
	if len(join) == 0 {
		return nil
	}
	return func(ctx context.Context) (found []string, failure error) {
		ctx, cancel := context.WithTimeout(ctx, seedWait)
		defer cancel()
		var mu sync.Mutex
		note := func(address string, err error) {
			mu.Lock()
			defer mu.Unlock()
			if failure = cmp.Or(failure, err); address != "" {
				found = append(found, address)
			}
		}
		var asking sync.WaitGroup
		for _, seed := range join {
			asking.Go(func() {
				host, port, _ := net.SplitHostPort(httpclient.HostPort(seed))
				hosts, err := net.DefaultResolver.LookupHost(ctx, host)
				note("", err)
				for _, host := range hosts[:min(len(hosts), maxSeeds)] {
					asking.Go(func() {
						status, err := httpclient.Status(ctx, net.JoinHostPort(host, port), true)
						if err != nil { // the code is that of one request, not of the join
							err = errors.New(api.AsError(err).GetMessage())
						}
						note(status.GetRaftAddress(), err)
					})
				}
			})
		}
		asking.Wait()
		slices.Sort(found)
		return slices.Compact(found), failure
	}
}
