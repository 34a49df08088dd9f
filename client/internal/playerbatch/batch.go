package playerbatch

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/failover"
	"github.com/shardwarden/shardwarden/client/internal/retry"
)

// codeBatchRefused is what an item hears when its batch as a whole was malformed.
const codeBatchRefused = "refused"

// A ReplyItem is an [Item] whose Answered method is called when its request has succeeded.
// Reply is struct{} for a request that gets no reply of its own.
type ReplyItem[Reply any] interface {
	Item
	Answered(Reply)
}

// A Batch is one request, and the items that are in each of its lists.
type Batch struct {
	request *api.PlayerBatchRequest
	bytes   int

	connects    []ReplyItem[*api.ConnectResponse]
	disconnects []ReplyItem[*api.DisconnectResponse]
	writes      []Item
	takeBacks   []ReplyItem[struct{}]
}

// AddConnect adds the request of a connect.
func (b *Batch) AddConnect(item ReplyItem[*api.ConnectResponse], request *api.ConnectRequest) {
	b.connects = append(b.connects, item)
	b.request.Connects = append(b.request.Connects, request)
	b.bytes += proto.Size(request)
}

// AddDisconnect adds the request of a disconnect.
func (b *Batch) AddDisconnect(item ReplyItem[*api.DisconnectResponse], request *api.DisconnectRequest) {
	b.disconnects = append(b.disconnects, item)
	b.request.Disconnects = append(b.request.Disconnects, request)
	b.bytes += proto.Size(request)
}

// AddWrite adds a write of open intervals.
func (b *Batch) AddWrite(item Item, request *api.OpenedIntervals) {
	b.writes = append(b.writes, item)
	b.request.Opened = append(b.request.Opened, request)
	b.bytes += proto.Size(request)
}

// AddTakeBack adds a take-back. It is too small for its bytes to be counted.
func (b *Batch) AddTakeBack(item ReplyItem[struct{}], request *api.TakeBack) {
	b.takeBacks = append(b.takeBacks, item)
	b.request.TakeBacks = append(b.request.TakeBacks, request)
}

func (b *Batch) size() int {
	return len(b.connects) + len(b.disconnects) + len(b.writes) + len(b.takeBacks)
}

func (b *Batch) send(ctx context.Context, link *failover.Link) (*api.PlayerBatchResponse, error) {
	reply, err := link.PlayerBatch(ctx, b.request)
	if err != nil {
		failure := api.AsError(err)
		if failure.GetCode() == api.CodeNotFound {
			return nil, api.Errorf(api.CodeNotFound, "the node does not know local stays (%s); upgrade every node first", failure.GetMessage())
		}
		return nil, failure
	}
	if len(reply.GetConnects()) != len(b.connects) || len(reply.GetDisconnects()) != len(b.disconnects) {
		return nil, api.Errorf(api.CodeUnavailable, "the reply to a batch does not match its items")
	}
	return reply, nil
}

// deliver gives each item its result, and returns those that want another attempt.
func (b *Batch) deliver(reply *api.PlayerBatchResponse, err error) *failures {
	f := &failures{byPosition: map[position]*api.Error{}}
	if err != nil {
		f.wholeBatch = api.AsError(err)
	}
	for _, failure := range reply.GetFailures() {
		f.byPosition[position{failure.GetList(), int(failure.GetIndex())}] = failure.GetError()
	}

	for i, item := range b.connects {
		failed := f.handle(item, position{"connects", i})
		if !failed {
			item.Answered(reply.GetConnects()[i])
		}
	}
	for i, item := range b.disconnects {
		failed := f.handle(item, position{"disconnects", i})
		if !failed {
			item.Answered(reply.GetDisconnects()[i])
		}
	}
	for i, item := range b.writes {
		f.handle(item, position{"opened", i})
	}
	for i, item := range b.takeBacks {
		failed := f.handle(item, position{"take_backs", i})
		if !failed {
			item.Answered(struct{}{})
		}
	}
	return f
}

// A position names an item as the reply does: by its list in the request, and its index.
type position struct {
	list  string
	index int
}

// failures sorts the failed items of one batch.
type failures struct {
	// wholeBatch is set if the request failed. Otherwise byPosition has the items' errors.
	wholeBatch *api.Error
	byPosition map[position]*api.Error

	retrySoon, retrySlowly []Item
	// permanent is one of the errors that are not temporary, for the log.
	permanent *api.Error
}

// handle reports whether an item has failed. If so, it tells the item, and notes whether
// that wants another attempt.
func (f *failures) handle(item Item, at position) (failed bool) {
	err := f.wholeBatch
	if err == nil {
		err = f.byPosition[at]
	}
	if err == nil {
		return false
	}
	if !err.Temporary() {
		f.permanent = err
	}
	if f.wholeBatch != nil && retry.IsMalformed(err) {
		// The fault may be another item's, so this one must not give up.
		err = api.Errorf(codeBatchRefused, "its batch was refused: %v", err)
	}
	again := item.Failed(err)
	if again && err.Temporary() {
		f.retrySoon = append(f.retrySoon, item)
	} else if again {
		f.retrySlowly = append(f.retrySlowly, item)
	}
	return true
}
