package client

import (
	"context"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/registry"
)

// Apply registers a manifest, whole or not at all, and returns every declared
// item that was not already registered exactly so. Every shard may apply the
// same manifest at every start: an older version of a module is no error, but a
// change with the outcome [registry.Superseded]. After a retry, an item that this call
// created may be missing from the changes.
func (c *Client) Apply(ctx context.Context, manifest registry.Manifest, options registry.ApplyOptions) ([]registry.Change, error) {
	// gRPC could not send text that is not UTF-8, and would not say which.
	if err := malformedText(manifest); err != nil {
		return nil, api.AsError(err)
	}
	request := &api.ApplyRequest{Modules: api.FromManifest(manifest), Replace: options.Replace}
	// The node may be waiting for an election, which no other node would hasten.
	reply, err := retry(ctx, c, max(c.config.NodeTimeout, c.config.Timeout/2), func(ctx context.Context, node *link) (*api.ApplyResponse, error) {
		return httpclient.ApplyOverGRPC(ctx, node, c.config.Shard, request)
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.config.NodeTimeout)
	defer cancel()
	_ = c.mirror.await(ctx, reply.GetRevision()) // the copy will follow; until then a node is asked
	changes := make([]registry.Change, len(reply.GetChanges()))
	for i, change := range reply.GetChanges() {
		changes[i] = registry.Change{
			Kind: registry.Kind(change.GetKind()), Outcome: registry.Outcome(change.GetOutcome()), Module: change.GetModule(),
			Name: change.GetName(), ID: change.GetId(), Fields: change.GetFields(), Detail: change.GetDetail(),
		}
	}
	return changes, nil
}

func malformedText(manifest registry.Manifest) error {
	for _, module := range manifest.Modules {
		if err := registry.CheckText("module name", module.Name); err != nil {
			return err
		}
		for _, name := range module.Retire {
			if err := registry.CheckText("retire", name); err != nil {
				return err
			}
		}
		for _, def := range module.RPCs {
			err := checkTexts("name", def.Name, "renamed_from", def.RenamedFrom, "direction", string(def.Direction),
				"target_type", def.TargetType, "rate_scope", string(def.RateScope), "authority", string(def.Authority))
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// checkTexts takes pairs of a field's name and its value.
func checkTexts(pairs ...string) error {
	for i := 0; i+1 < len(pairs); i += 2 {
		if err := registry.CheckText(pairs[i], pairs[i+1]); err != nil {
			return api.AsError(err)
		}
	}
	return nil
}

// Definition looks up an id in the client's copy of the registry.
func (c *Client) Definition(id int32) (def registry.Definition, registered bool) {
	if found := c.mirror.definition(id); found != nil {
		return *found, true
	}
	return def, false
}

// Revision returns the revision of the client's copy of the registry.
func (c *Client) Revision() uint64 {
	return c.mirror.view.Load().revision
}
