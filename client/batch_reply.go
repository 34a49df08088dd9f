package client

import (
	"context"

	"github.com/shardwarden/shardwarden/api"
)

const codeBatchRefused = "refused"

// sendBatch makes one try, gives each item its answer, and queues those that failed again.
func (c *Client) sendBatch(b *batch) {
	reply, err := tryOnce(c, c.config.NodeTimeout, func(ctx context.Context, node *link) (*api.PlayerBatchResponse, error) {
		return node.PlayerBatch(ctx, b.request)
	})
	if err != nil && api.AsError(err).GetCode() == api.CodeNotFound {
		err = api.Errorf(api.CodeNotFound, "the node does not know local stays (%s); upgrade every node first", api.AsError(err).GetMessage())
	}
	if err == nil && (len(reply.GetConnects()) != len(b.connects) || len(reply.GetDisconnects()) != len(b.disconnects)) {
		err = api.Errorf(api.CodeUnavailable, "the reply to a batch does not match its items")
	}
	c.batcher.pace(err)
	failures := failuresOf(reply, err)
	for i, j := range b.connects {
		if failures.passed("connects", i, j) {
			j.answered(reply.GetConnects()[i])
		}
	}
	for i, d := range b.disconnects {
		if failures.passed("disconnects", i, d) {
			d.finish(Outcome(reply.GetDisconnects()[i].GetOutcome()), nil)
		}
	}
	for i, w := range b.writes {
		failures.passed("opened", i, w)
	}
	for i, t := range b.takeBacks {
		if failures.passed("take_backs", i, t) {
			t.answered()
		}
	}
	c.retryFailures(failures)
}

type itemPlace struct {
	list  string
	index int
}

// batchFailures sorts out the items of one batch that failed.
type batchFailures struct {
	// whole is set if the request failed, and otherwise byItem has the errors.
	whole  *api.Error
	byItem map[itemPlace]*api.Error

	// soon and later are to be tried again. lasting is an error that is not temporary.
	soon, later []batchItem
	lasting     *api.Error
}

func failuresOf(reply *api.PlayerBatchResponse, err error) *batchFailures {
	if err != nil {
		return &batchFailures{whole: api.AsError(err)}
	}
	f := &batchFailures{byItem: map[itemPlace]*api.Error{}}
	for _, failure := range reply.GetFailures() {
		f.byItem[itemPlace{failure.GetList(), int(failure.GetIndex())}] = failure.GetError()
	}
	return f
}

// passed reports whether an item was carried out. If not, the item hears why.
func (f *batchFailures) passed(list string, index int, item batchItem) bool {
	err := f.whole
	if err == nil {
		err = f.byItem[itemPlace{list, index}]
	}
	if err == nil {
		return true
	}
	if !err.Temporary() {
		f.lasting = err
	}
	if f.whole != nil && isMalformed(err) {
		// It need not be this item that is wrong, so it must not be given up.
		err = api.Errorf(codeBatchRefused, "its batch was refused: %v", err)
	}
	switch {
	case !item.failed(err):
	case err.Temporary():
		f.soon = append(f.soon, item)
	default:
		f.later = append(f.later, item)
	}
	return false
}

func (c *Client) retryFailures(f *batchFailures) {
	if f.lasting != nil && c.batcher.problem.isNew(f.lasting.GetCode()) {
		c.log.Warn("the cluster refuses requests about players; trying again slowly", "shard", c.config.Shard, "error", f.lasting)
	}
	if f.whole != nil { // the batcher pauses
		c.batcher.add(f.soon...)
		c.batcher.add(f.later...)
		return
	}
	c.batcher.addAfter(itemPause, f.soon...)
	c.batcher.addAfter(slowPause, f.later...)
}
