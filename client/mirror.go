package client

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

// A mirror is the client's copy of the definitions. One goroutine writes it, by
// swapping in a new view.
type mirror struct {
	view    atomic.Pointer[view]
	failure atomic.Pointer[api.Error]
}

type view struct {
	// A nil definition has a rule from a later version, so a node must judge its calls.
	definitions *btree.Map[int32, *registry.Definition]
	revision    uint64
	fingerprint string // empty until the first update
	superseded  chan struct{}
}

func (m *mirror) init() {
	m.view.Store(&view{definitions: new(btree.Map[int32, *registry.Definition]), superseded: make(chan struct{})})
	m.failure.Store(api.Errorf(api.CodeUnavailable, "no node has answered"))
}

func (m *mirror) definition(id int32) *registry.Definition {
	def, _ := m.view.Load().definitions.Get(id)
	return def
}

// await returns once the copy has reached revision.
func (m *mirror) await(ctx context.Context, revision uint64) error {
	for view := m.view.Load(); view.fingerprint == "" || view.revision < revision; view = m.view.Load() {
		select {
		case <-view.superseded:
		case <-ctx.Done():
			return m.failure.Load()
		}
	}
	return nil
}

func (c *Client) watchRegistry() {
	for wait := firstPause; c.life.Err() == nil; wait = min(2*wait, maxPause) {
		link, err := c.nodes.pick(c.life)
		if err == nil {
			before := c.mirror.view.Load()
			err = c.follow(link)
			if c.nodes.leave(link); c.mirror.view.Load() != before {
				wait = firstPause
			}
		}
		c.mirror.failure.Store(api.AsError(err))
		pause(c.life, wait)
	}
}

// follow copies updates from one node until the link or the stream ends.
func (c *Client) follow(link *link) error {
	// A node that has frozen keeps its connection open.
	silent := time.AfterFunc(c.config.Timeout/2, func() { c.nodes.abandon(link) })
	defer silent.Stop()
	stream, err := link.WatchRegistry(link.ctx, &api.WatchRegistryRequest{Fingerprint: c.mirror.view.Load().fingerprint})
	if err != nil {
		return err
	}
	for draft := c.mirror.view.Load().definitions.Copy(); ; {
		part, err := stream.Recv()
		if silent.Stop(); err != nil {
			return err
		}
		if part.GetStartOver() {
			draft.Clear()
		}
		merge(draft, part.GetModules())
		if !part.GetMore() {
			next := &view{draft.Copy(), part.GetRevision(), part.GetFingerprint(), make(chan struct{})}
			close(c.mirror.view.Swap(next).superseded)
			c.nodes.refreshSoon()
		}
	}
}

func merge(definitions *btree.Map[int32, *registry.Definition], modules []*api.Module) {
	for _, module := range modules {
		for _, wire := range module.GetRpcs() {
			def := api.ToDefinition(module.GetName(), wire)
			if def.Direction.Known() && len(wire.ProtoReflect().GetUnknown()) == 0 {
				definitions.Set(def.ID, &def)
			} else {
				definitions.Set(def.ID, nil)
			}
		}
	}
}
