package client

import (
	"context"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
)

const refreshEvery = 5 * time.Second

func (n *nodes) lost() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.config.Servers) > 0 && n.current == nil && n.failures >= len(n.addresses)
}

// discoverIfLost asks the configured servers, at the start and whenever every
// known node has failed: they may all have been replaced.
func (n *nodes) discoverIfLost(ctx context.Context) error {
	if !n.lost() {
		return nil
	}
	select {
	case n.discovering <- struct{}{}:
		defer func() { <-n.discovering }()
	case <-ctx.Done():
		return api.Errorf(api.CodeUnavailable, "no node has been found yet")
	}
	if !n.lost() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, n.config.NodeTimeout)
	defer cancel()
	type answer struct {
		addresses []string
		err       error
	}
	answers := make(chan answer, len(n.config.Servers))
	for _, server := range n.config.Servers {
		go func() {
			status, err := n.config.credentials().Status(ctx, server, true)
			answers <- answer{httpclient.GRPCAddresses(status, server), err}
		}()
	}
	err := error(api.Errorf(api.CodeUnavailable, "no node is in a cluster yet"))
	for range n.config.Servers {
		found := <-answers
		if len(found.addresses) > 0 {
			n.learn(found.addresses)
			return nil
		}
		if found.err != nil {
			err = found.err
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.failures = 0; len(n.addresses) > 0 {
		return nil
	}
	return err
}

func (n *nodes) learn(addresses []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.failures = 0
	if n.current != nil && !slices.Contains(addresses, n.current.address) {
		addresses = append(addresses, n.current.address)
	}
	// After a failure, each client goes on to the node after its own, which spreads them.
	slices.Sort(addresses[1:])
	if n.turn = 0; n.current != nil {
		slices.Sort(addresses)
		n.turn = slices.Index(addresses, n.current.address) + 1
	}
	n.addresses = addresses
	for address, conn := range n.conns {
		if !slices.Contains(addresses, address) {
			_ = conn.Close() // fails only if it is closed already
			delete(n.conns, address)
		}
	}
}

// refreshSoon follows each update of the registry: a node also sends one when
// the members change.
func (n *nodes) refreshSoon() {
	select {
	case n.refresh <- struct{}{}:
	default:
	}
}

// keepCurrent follows nodes that join and leave.
func (n *nodes) keepCurrent() {
	for len(n.config.Servers) > 0 {
		select {
		case <-n.refresh:
		case <-time.After(refreshEvery):
		case <-n.life.Done():
			return
		}
		ctx, cancel := context.WithTimeout(n.life, n.config.NodeTimeout)
		if link, err := n.pick(ctx); err == nil {
			status, _ := link.ClusterStatus(ctx, &api.ClusterStatusRequest{Quick: true}) // there is a next time
			if addresses := httpclient.GRPCAddresses(status, ""); len(addresses) > 0 {
				n.learn(addresses)
			}
		}
		cancel()
	}
}
