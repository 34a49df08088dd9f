package players

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/shared/bounds"
	"github.com/shardwarden/shardwarden/internal/shared/itemfault"
)

// batchWorkers is how many items of one batch wait for the store at once. The store joins
// them into round trips, with those of other requests.
const batchWorkers = 256

// A batchItem is one entry of one of a request's lists.
type batchItem struct {
	list  string
	index int
	run   func() error
}

// PlayerBatch carries out many connects, disconnects and changes to intervals. An item that
// fails affects no other.
func (s *Service) PlayerBatch(ctx context.Context, request *api.PlayerBatchRequest) (*api.PlayerBatchResponse, error) {
	shard := request.GetShard()
	size := len(request.GetConnects()) + len(request.GetDisconnects()) + len(request.GetOpened()) + len(request.GetTakeBacks())
	if err := cmp.Or(service.Required("shard", shard), service.MaxEntries("the batch", size, bounds.MaxBatchItems)); err != nil {
		return nil, err
	}
	reply := &api.PlayerBatchResponse{}
	items := make([]batchItem, 0, size)
	// Disconnects start first: other shards may be waiting for them.
	for i, disconnect := range request.GetDisconnects() {
		answer := &api.DisconnectResponse{}
		reply.Disconnects = append(reply.Disconnects, answer)
		items = append(items, batchItem{"disconnects", i, func() error { return s.disconnectInBatch(ctx, shard, disconnect, answer) }})
	}
	for i, connect := range request.GetConnects() {
		reply.Connects = append(reply.Connects, &api.ConnectResponse{})
		items = append(items, batchItem{"connects", i, func() error { return s.connectInBatch(ctx, shard, connect, &reply.Connects[i]) }})
	}
	items = append(items, s.openedItems(ctx, shard, request.GetOpened())...)
	for i, takeBack := range request.GetTakeBacks() {
		items = append(items, batchItem{"take_backs", i, func() error { return s.takeBack(ctx, shard, takeBack) }})
	}
	reply.Failures = s.runItems(items)
	reply.Failures = append(reply.Failures, s.forwardHeldMessages(context.WithoutCancel(ctx), request, reply)...)
	return reply, nil
}

// requireSameShard keeps a part of a request from speaking for another shard than the one
// that its caller was authorized for.
func requireSameShard(part, named, authorized string) error {
	if named != "" && named != authorized {
		return api.Errorf(api.CodeInvalidArgument, "%s names shard %.64q in a request of %q", part, named, authorized)
	}
	return nil
}

func (s *Service) disconnectInBatch(ctx context.Context, shard string, request *api.DisconnectRequest, reply *api.DisconnectResponse) error {
	if err := cmp.Or(itemfault.Of(request), requireSameShard("a disconnect", request.GetShard(), shard)); err != nil {
		return err
	}
	request.Shard = shard
	done, err := s.Disconnect(ctx, request)
	reply.Outcome = done.GetOutcome()
	return err
}

// connectInBatch does not wait for the hand-over, and leaves held messages to its caller.
func (s *Service) connectInBatch(ctx context.Context, shard string, request *api.ConnectRequest, reply **api.ConnectResponse) error {
	if err := cmp.Or(itemfault.Of(request), requireSameShard("a connect", request.GetShard(), shard)); err != nil {
		return err
	}
	request.Shard = shard
	connect, err := s.parseConnect(ctx, request)
	if err != nil {
		return err
	}
	arrival, err := s.startConnect(context.WithoutCancel(ctx), request, connect)
	if err != nil {
		return s.config.Failures.StoreError("connect", err)
	}
	*reply = s.finishConnect(connect, arrival)
	return nil
}

func (s *Service) openedItems(ctx context.Context, shard string, all []*api.OpenedIntervals) (items []batchItem) {
	for i, opened := range all {
		items = append(items, batchItem{"opened", i, func() error { return s.writeOpened(ctx, shard, opened) }})
	}
	return items
}

// forwardHeldMessages forwards what was held for the players that a batch connected. It asks
// about all of them at once, since most have nothing. If it fails for a player, that connect
// counts as failed, so that the shard's retry finishes it.
func (s *Service) forwardHeldMessages(ctx context.Context, request *api.PlayerBatchRequest, reply *api.PlayerBatchResponse) []*api.BatchFailure {
	var identities []string
	var indexes []int
	for i, connect := range reply.GetConnects() {
		if connect.GetOutcome() != "" && connect.GetOutcome() != string(connstate.Stale) {
			identities = append(identities, request.GetConnects()[i].GetIdentity())
			indexes = append(indexes, i)
		}
	}
	hasHeld, lookupErr := s.config.Relay.HasHeldMessages(ctx, identities)
	var items []batchItem
	for n, i := range indexes {
		if lookupErr == nil && !hasHeld[n] {
			continue
		}
		items = append(items, batchItem{"connects", i, func() error {
			if lookupErr != nil {
				return s.config.Failures.RelayError("connect", lookupErr)
			}
			return s.config.Failures.RelayError("connect", s.config.Relay.ForwardHeld(ctx, identities[n]))
		}})
	}
	failures := s.runItems(items)
	for _, failure := range failures {
		reply.Connects[failure.GetIndex()] = &api.ConnectResponse{}
	}
	return failures
}

// runItems runs items side by side, and returns their failures in order. It starts no item
// once the store's timeout has passed, so that a dead store does not cost a batch one timeout
// after another.
func (s *Service) runItems(items []batchItem) (failures []*api.BatchFailure) {
	timeout := cmp.Or(s.config.StoreTimeout, time.Second)
	deadline := time.Now().Add(timeout)
	waiting := make(chan int, len(items))
	for i := range items {
		waiting <- i
	}
	close(waiting)

	errs := make([]error, len(items))
	var workers sync.WaitGroup
	for range min(len(items), batchWorkers) {
		workers.Go(func() {
			for i := range waiting {
				if time.Now().After(deadline) {
					errs[i] = api.Errorf(api.CodeUnavailable, "the store did not get to it within %v", timeout)
				} else {
					errs[i] = items[i].run()
				}
			}
		})
	}
	workers.Wait()

	for i, err := range errs {
		if err != nil {
			failures = append(failures, &api.BatchFailure{List: items[i].list, Index: service.Int32(items[i].index), Error: api.AsError(err)})
		}
	}
	return failures
}
