package node

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/cluster"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
)

const (
	seedTimeout = 2 * time.Second
	maxSeeds    = 64
)

// seeds turns the HTTP addresses of --join into Raft addresses. Names are looked
// up each time, and every address behind a name counts.
func (n *Node) seeds() func(context.Context) ([]string, error) {
	join := n.config.Join
	if len(join) == 0 {
		return nil
	}
	return func(ctx context.Context) (found []string, failure error) {
		ctx, cancel := context.WithTimeout(ctx, seedTimeout)
		defer cancel()
		var mu sync.Mutex
		record := func(address string, err error) {
			mu.Lock()
			defer mu.Unlock()
			// A refusal explains more than a node that cannot be reached.
			if _, refused := errors.AsType[*cluster.Error](err); refused || failure == nil {
				failure = err
			}
			if address != "" {
				found = append(found, address)
			}
		}
		var asking sync.WaitGroup
		for _, seed := range join {
			asking.Go(func() {
				host, port, _ := net.SplitHostPort(httpclient.HostPort(seed))
				hosts, err := net.DefaultResolver.LookupHost(ctx, host)
				record("", err)
				for _, host := range hosts[:min(len(hosts), maxSeeds)] {
					asking.Go(func() { record(n.raftAddressAt(ctx, net.JoinHostPort(host, port))) })
				}
			})
		}
		asking.Wait()
		slices.Sort(found)
		return slices.Compact(found), failure
	}
}

// raftAddressAt asks a node for its Raft address. It authenticates with the cluster secret,
// so joining needs no token, none of the operator's certificates, and no open route.
func (n *Node) raftAddressAt(ctx context.Context, server string) (string, error) {
	var credentials httpclient.Credentials
	if n.keyring != nil {
		credentials.TLS = n.keyring.Config()
	}
	status, err := credentials.Status(ctx, server, true)
	if err == nil {
		return status.GetRaftAddress(), nil
	}
	failure := api.AsError(err) // its code is that of one request, not of the join
	code := failure.GetCode()
	switch {
	case code != api.CodeUnauthenticated && code != api.CodePermissionDenied:
		return "", errors.New(failure.GetMessage())
	case n.keyring == nil && code == api.CodePermissionDenied:
		failure.Message = "cannot talk to the node at " + server + ": it speaks only TLS, and so can be joined only with a cluster secret"
	case n.keyring == nil:
		failure.Message = "cannot talk to the node at " + server + ": it needs a cluster secret, and this node has none"
	}
	return "", &cluster.Error{Code: cluster.Refused, Message: failure.GetMessage() + "; give every node the same --secret-file"}
}
