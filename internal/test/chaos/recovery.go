package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

// A fault excuses failures until it ends, so it must not last as long as the one that it
// overlaps. It ends once all is healthy that the other cannot have broken. The other then
// checks the rest before it ends.

// activeFaults are the one or two faults in progress.
type activeFaults struct {
	mu   sync.Mutex
	list []*activeFault
	// interrupts end the health checks that began before a new fault, which could hold them up.
	interrupts []context.CancelFunc
}

func (a *activeFaults) add(f *activeFault) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.list = append(a.list, f)
	for _, interrupt := range a.interrupts {
		interrupt()
	}
	a.interrupts = nil
}

func (a *activeFaults) remove(f *activeFault) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.list = slices.DeleteFunc(a.list, func(other *activeFault) bool { return other == f })
}

// beside returns the other fault if it has not ended, or nil. It calls interrupt when the next begins.
func (a *activeFaults) beside(f *activeFault, interrupt context.CancelFunc) *activeFault {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.interrupts = append(a.interrupts, interrupt)
	for _, other := range a.list {
		if other != f && !other.ended.Load() {
			return other
		}
	}
	return nil
}

// threatenQuorum reports whether another fault may keep a voter away. It may have ended,
// and still wait for a node to get its vote back.
func (a *activeFaults) threatenQuorum(f *activeFault) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.ContainsFunc(a.list, func(other *activeFault) bool { return other != f && other.parts.has(quorum) })
}

// end ends f, unless it has left something for other to check, and other has ended meanwhile.
func (a *activeFaults) end(f, other *activeFault) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if other != nil && other.ended.Load() {
		return errors.New("the other fault has just ended")
	}
	f.End = f.now()
	f.ended.Store(true)
	return nil
}

// awaitRecovery ends the fault. If that took a voter away, it also waits until there are
// three again, since the next such fault could otherwise cost the quorum for good.
func (f *activeFault) awaitRecovery(ctx context.Context) error {
	var other *activeFault
	err := f.awaitRestarted(ctx)
	if err == nil {
		err = rig.Until(ctx, func() error {
			checking, interrupt := context.WithCancel(ctx)
			defer interrupt()
			other = f.faults.beside(f, interrupt)
			if err := f.checkHealthy(checking, other); err != nil {
				return err
			}
			return f.faults.end(f, other)
		})
	}
	if err == nil && other != nil && other.parts.has(quorum) && f.parts.has(quorum) {
		err = rig.Until(ctx, func() error { return f.checkVoters(ctx) })
	}
	if err != nil {
		return fmt.Errorf("the cluster did not recover: %w", err)
	}
	return nil
}

// awaitRestarted fails at once if a node that the fault took down exits.
func (f *activeFault) awaitRestarted(ctx context.Context) error {
	for _, n := range f.nodes {
		if n.downIn.Load() != f {
			continue
		}
		if err := n.AwaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkHealthy checks what the fault may have broken. It leaves out what the other fault
// may have broken too, if there is one.
func (f *activeFault) checkHealthy(ctx context.Context, other *activeFault) error {
	var broken part
	if other != nil {
		broken = other.parts
	}
	if f.parts.has(quorum) && !broken.has(quorum) {
		if err := f.checkVoters(ctx); err != nil {
			return err
		}
	}
	if !f.parts.has(quorum|redisServer|natsServer) || broken.has(redisServer) {
		return nil
	}
	up := slices.DeleteFunc(slices.Clone(f.nodes), func(n *node) bool { return other != nil && n.downIn.Load() == other })
	replicas, err := askEach(up, func(n *node) (history.Replica, error) {
		found, err := n.diagnose(ctx)
		if err == nil && (found.GetStoreError() != "" || (!found.GetBusConnected() && !broken.has(natsServer))) {
			err = fmt.Errorf("%s finds %v", n.ID, found)
		}
		return replicaOf(found), err
	})
	if err != nil {
		return err
	}
	for _, replica := range replicas {
		record(f.recorder, &f.history.Replicas, replica)
	}
	return nil
}

// checkVoters checks that the three nodes are healthy voters and the only members, and have one leader.
func (e *environment) checkVoters(ctx context.Context) error {
	leaders, err := askEach(e.nodes, func(n *node) (string, error) { return e.checkVoter(ctx, n) })
	if err == nil && len(slices.Compact(slices.Clone(leaders))) != 1 {
		return fmt.Errorf("the nodes name these leaders: %q", leaders)
	}
	return err
}

func (e *environment) checkVoter(ctx context.Context, n *node) (leader string, _ error) {
	if err := n.checkReady(ctx); err != nil {
		return "", err
	}
	// A read that is not stale shows that the node follows the leader's log.
	read := &api.GetRPCResponse{}
	err := n.post(ctx, "/v1/rpcs/get", &api.GetRPCRequest{Id: 1}, read)
	if err != nil || read.GetStale() {
		return "", errors.Join(fmt.Errorf("%s cannot catch up", n.ID), err)
	}
	status := &api.ClusterStatusResponse{}
	if err := n.post(ctx, "/v1/cluster/status", &api.ClusterStatusRequest{}, status); err != nil {
		return "", err
	}
	members := status.GetMembers()
	unfit := slices.ContainsFunc(members, func(member *api.Member) bool { return !member.GetHealthy() || !member.GetVoter() })
	if unfit || len(members) != len(e.nodes) {
		return "", fmt.Errorf("%s finds %v", n.ID, members)
	}
	return status.GetLeader(), nil
}

// askEach asks the nodes at the same time, and returns their answers in order.
func askEach[T any](nodes []*node, ask func(*node) (T, error)) ([]T, error) {
	answers := make([]T, len(nodes))
	errs := make([]error, len(nodes))
	var asking sync.WaitGroup
	for i, n := range nodes {
		asking.Go(func() { answers[i], errs[i] = ask(n) })
	}
	asking.Wait()
	return answers, errors.Join(errs...)
}

func (n *node) checkReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := httpclient.Do(ctx, http.MethodGet, n.Address(), "/readyz", nil)
	return err
}
