package failover

import (
	"context"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
)

const refreshInterval = 5 * time.Second

// needsDiscovery is true at the start, and whenever every known node has failed: they
// may all have been replaced.
func (p *Pool) needsDiscovery() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.config.Servers) > 0 && p.current == nil && p.failures >= len(p.addresses)
}

// discoverIfNeeded fails if it leaves the pool without any address, or if ctx ends while
// it waits for the discovery of another request.
func (p *Pool) discoverIfNeeded(ctx context.Context) error {
	if !p.needsDiscovery() {
		return nil
	}
	if err := p.discovering.Acquire(ctx, 1); err != nil {
		return api.Errorf(api.CodeUnavailable, "no node has been found yet")
	}
	defer p.discovering.Release(1)
	if !p.needsDiscovery() { // another request did it while this one waited
		return nil
	}

	addresses, err := p.askServers(ctx)
	if err == nil {
		p.setAddresses(addresses)
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.addresses) == 0 {
		return err
	}
	p.failures = 0 // the known nodes get another round
	return nil
}

// askServers asks all configured servers at once, and returns the first list of nodes.
func (p *Pool) askServers(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, p.config.NodeTimeout)
	defer cancel()
	type answer struct {
		addresses []string
		err       error
	}
	answers := make(chan answer, len(p.config.Servers))
	for _, server := range p.config.Servers {
		go func() {
			status, err := p.config.Credentials.Status(ctx, server, true)
			answers <- answer{httpclient.GRPCAddresses(status, server), err}
		}()
	}
	var err error = api.Errorf(api.CodeUnavailable, "no node is in a cluster yet")
	for range p.config.Servers {
		got := <-answers
		if len(got.addresses) > 0 {
			return got.addresses, nil
		}
		if got.err != nil {
			err = got.err
		}
	}
	return nil, err
}

// setAddresses takes a list that begins with the node which gave it.
func (p *Pool) setAddresses(addresses []string) {
	p.mu.Lock()
	if p.current == nil {
		slices.Sort(addresses[1:])
		p.next = 0
	} else {
		if !slices.Contains(addresses, p.current.Address) {
			addresses = append(addresses, p.current.Address)
		}
		// After a failure each client goes on to the node after its own, which spreads them.
		slices.Sort(addresses)
		p.next = slices.Index(addresses, p.current.Address) + 1
	}
	p.addresses = addresses
	p.failures = 0
	unused := p.removeConnsExcept(addresses)
	p.mu.Unlock()
	closeAll(unused)
}

// RefreshSoon has [Pool.WatchMembers] ask for the members without waiting for its interval.
func (p *Pool) RefreshSoon() { p.refresh.Notify() }

// WatchMembers follows nodes that join and leave, until the pool's context ends. It
// returns at once if the addresses are fixed.
func (p *Pool) WatchMembers() {
	if len(p.config.Servers) == 0 {
		return
	}
	for {
		select {
		case <-p.refresh:
		case <-time.After(refreshInterval):
		case <-p.life.Done():
			return
		}
		p.refreshMembers()
	}
}

// refreshMembers ignores errors, since it is repeated anyway.
func (p *Pool) refreshMembers() {
	ctx, cancel := context.WithTimeout(p.life, p.config.NodeTimeout)
	defer cancel()
	link, err := p.Pick(ctx)
	if err != nil {
		return
	}
	status, _ := link.ClusterStatus(ctx, &api.ClusterStatusRequest{Quick: true})
	if addresses := httpclient.GRPCAddresses(status, ""); len(addresses) > 0 {
		p.setAddresses(addresses)
	}
}
