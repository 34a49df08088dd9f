package service

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
)

const (
	maxBatchItems = 4096
	// batchWorkers is how many items of one batch wait for the store at once. The store
	// joins them into round trips, with those of other requests.
	batchWorkers = 256
)

// PlayerBatch carries out many connects, disconnects and changes to intervals.
func (s *Service) PlayerBatch(ctx context.Context, request *api.PlayerBatchRequest) (*api.PlayerBatchResponse, error) {
	shard := request.GetShard()
	size := len(request.GetConnects()) + len(request.GetDisconnects()) + len(request.GetOpened()) + len(request.GetTakeBacks())
	if err := cmp.Or(s.admit(need("shard", shard)), checkBatchSize("the batch", size)); err != nil {
		return nil, err
	}
	reply := &api.PlayerBatchResponse{}
	work := s.newPlayerBatch()
	// Disconnects start first: other shards may be waiting for them.
	for i, disconnect := range request.GetDisconnects() {
		reply.Disconnects = append(reply.Disconnects, &api.DisconnectResponse{})
		work.add("disconnects", i, func() error { return s.disconnectInBatch(ctx, shard, disconnect, reply.Disconnects[i]) })
	}
	for i, connect := range request.GetConnects() {
		reply.Connects = append(reply.Connects, &api.ConnectResponse{})
		work.add("connects", i, func() error { return s.connectInBatch(ctx, shard, connect, &reply.Connects[i]) })
	}
	work.addOpened(ctx, shard, request.GetOpened())
	for i, takeBack := range request.GetTakeBacks() {
		work.add("take_backs", i, func() error { return s.takeBack(ctx, shard, takeBack) })
	}
	reply.Failures = work.run()
	reply.Failures = append(reply.Failures, s.forwardHeldMail(detach(ctx), request, reply)...)
	return reply, nil
}

func checkBatchSize(name string, size int) error {
	if size > maxBatchItems {
		return api.Errorf(api.CodeLimitExceeded, "%s has %d entries; the limit is %d", name, size, maxBatchItems)
	}
	return nil
}

// checkOwnShard keeps a part of a request from speaking for another shard than the
// one that its caller was checked for.
func checkOwnShard(part, named, own string) error {
	if named != "" && named != own {
		return api.Errorf(api.CodeInvalidArgument, "%s names shard %.64q in a request of %q", part, named, own)
	}
	return nil
}

func (s *Service) disconnectInBatch(ctx context.Context, shard string, request *api.DisconnectRequest, reply *api.DisconnectResponse) error {
	if err := checkOwnShard("a disconnect", request.GetShard(), shard); err != nil {
		return err
	}
	request.Shard = shard
	done, err := s.Disconnect(ctx, request)
	reply.Outcome = done.GetOutcome()
	return err
}

func (s *Service) connectInBatch(ctx context.Context, shard string, request *api.ConnectRequest, reply **api.ConnectResponse) error {
	if err := checkOwnShard("a connect", request.GetShard(), shard); err != nil {
		return err
	}
	request.Shard = shard
	connect, err := s.readConnect(ctx, request)
	if err != nil {
		return err
	}
	arrival, err := s.startConnect(detach(ctx), request, connect)
	if err != nil {
		return s.storeError("connect", err)
	}
	*reply = s.answerConnect(connect, arrival)
	return nil
}

// forwardHeldMail sends on what was held for the players that a batch connected. It
// looks into all their boxes at once, since most are empty. A connect for which it fails
// has failed, so that the shard's retry finishes it.
func (s *Service) forwardHeldMail(ctx context.Context, request *api.PlayerBatchRequest, reply *api.PlayerBatchResponse) []*api.BatchFailure {
	var identities []string
	var indexes []int
	for i, connect := range reply.GetConnects() {
		if connect.GetOutcome() != "" && connect.GetOutcome() != string(connstate.Stale) {
			identities = append(identities, request.GetConnects()[i].GetIdentity())
			indexes = append(indexes, i)
		}
	}
	hasHeld, lookErr := s.relay.HasHeld(ctx, identities)
	work := s.newPlayerBatch()
	for n, i := range indexes {
		if lookErr == nil && !hasHeld[n] {
			continue
		}
		work.add("connects", i, func() error {
			err := lookErr
			if err == nil {
				err = s.relay.Landed(ctx, identities[n])
			}
			return s.relayError("connect", err)
		})
	}
	failures := work.run()
	for _, failure := range failures {
		reply.Connects[failure.GetIndex()] = &api.ConnectResponse{}
	}
	return failures
}

// A playerBatch runs items side by side, and collects their failures.
type playerBatch struct {
	service *Service
	items   []batchItem
}

type batchItem struct {
	list  string
	index int
	do    func() error
	err   error
}

func (s *Service) newPlayerBatch() *playerBatch {
	return &playerBatch{service: s}
}

func (b *playerBatch) add(list string, index int, do func() error) {
	b.items = append(b.items, batchItem{list: list, index: index, do: do})
}

func (b *playerBatch) addOpened(ctx context.Context, shard string, all []*api.OpenedIntervals) {
	for i, opened := range all {
		b.add("opened", i, func() error { return b.service.writeOpened(ctx, shard, opened) })
	}
}

// run starts no item once the store's timeout has passed, so that a dead store does not
// cost a batch one timeout after another.
func (b *playerBatch) run() (failures []*api.BatchFailure) {
	timeout := cmp.Or(b.service.StoreTimeout, time.Second)
	deadline := time.Now().Add(timeout)
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range min(len(b.items), batchWorkers) {
		workers.Go(func() {
			for n := taken.Add(1); n <= int64(len(b.items)); n = taken.Add(1) {
				item := &b.items[n-1]
				if time.Now().After(deadline) {
					item.err = api.Errorf(api.CodeUnavailable, "the store did not get to it within %v", timeout)
				} else {
					item.err = item.do()
				}
			}
		})
	}
	workers.Wait()
	for _, item := range b.items {
		if item.err != nil {
			failures = append(failures, &api.BatchFailure{List: item.list, Index: count32(item.index), Error: api.AsError(item.err)})
		}
	}
	return failures
}
