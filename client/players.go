package client

import (
	"cmp"
	"context"

	"github.com/shardwarden/shardwarden/api"
)

// Outcome says what a connect or a disconnect found, or what became of a message.
// More may be added.
type Outcome string

// The outcomes.
const (
	// Arrived, Reconnected and, for a fresh client, Moved start with no marks.
	Arrived     Outcome = "new"
	Unchanged   Outcome = "unchanged"
	Reconnected Outcome = "reconnected"
	Moved       Outcome = "moved"

	Cleared   Outcome = "cleared"
	InTransit Outcome = "in_transit"

	// Stale means that the stay was over already, and nothing changed.
	Stale Outcome = "stale"
)

// Stay is one stay of a player on this shard. [Client.Connect] returns one. A
// shard that does not connect its players gives only the Identity.
type Stay struct {
	Identity string
	// Connection lets the cluster tell a late message from a current one.
	Connection string
}

func (s Stay) check(more ...string) error {
	return checkTexts(append(more, "identity", s.Identity, "connection", s.Connection)...)
}

// ConnectOptions modify [Client.Connect].
type ConnectOptions struct {
	// Connection must be unique per stay. The default is random.
	Connection string
	// FreshClient says that the game client lost its memory on the way here, so a
	// move clears its marks.
	FreshClient bool
	// Claim lists modules to claim in the same step.
	Claim []string
	// Aliases are up to eight other names by which operators find the player, such as
	// a Steam id or a display name.
	Aliases []string
}

// Arrival is the answer to [Client.Connect].
type Arrival struct {
	Stay    Stay
	Outcome Outcome
	// Send lists the claimed modules whose one-time data this shard must send.
	Send []string
}

// Connect says that a player is on this shard now. It never clears intervals.
// Messages for the player may be handled before it returns.
func (c *Client) Connect(ctx context.Context, identity string, options ConnectOptions) (Arrival, error) {
	stay := Stay{identity, cmp.Or(options.Connection, c.newID())}
	var texts []string
	for _, module := range options.Claim {
		texts = append(texts, "each entry of claim", module)
	}
	for _, alias := range options.Aliases {
		texts = append(texts, "each entry of aliases", alias)
	}
	if err := stay.check(texts...); err != nil {
		return Arrival{}, err
	}
	c.session.ending.RLock()
	defer c.session.ending.RUnlock()
	mission, undo := c.session.current(), c.session.begin(stay)
	reply, err := unary(ctx, c, api.ShardwardenClient.Connect, &api.ConnectRequest{
		Shard: c.config.Shard, Identity: identity, Connection: stay.Connection, Mission: mission,
		FreshClient: options.FreshClient, Claim: options.Claim, Aliases: options.Aliases, RequestId: c.newID(),
	})
	if err != nil || Outcome(reply.GetOutcome()) == Stale {
		undo()
	}
	if err != nil {
		return Arrival{Stay: stay}, err
	}
	return Arrival{Stay: stay, Outcome: Outcome(reply.GetOutcome()), Send: reply.GetSend()}, nil
}

// Disconnect says that a player has left the game. It clears their marks, and
// their intervals unless those survive a disconnect.
func (c *Client) Disconnect(ctx context.Context, stay Stay) (Outcome, error) {
	return c.leave(ctx, stay, false)
}

// Transfer says that a player has left for another shard. Their state waits for
// that shard's connect, for the nodes' --transfer-window.
func (c *Client) Transfer(ctx context.Context, stay Stay) (Outcome, error) {
	return c.leave(ctx, stay, true)
}

func (c *Client) leave(ctx context.Context, stay Stay, transfer bool) (Outcome, error) {
	if err := stay.check(); err != nil {
		return "", err
	}
	stay = c.session.left(stay)
	reply, err := unary(ctx, c, api.ShardwardenClient.Disconnect, &api.DisconnectRequest{
		Shard: c.config.Shard, Identity: stay.Identity, Connection: stay.Connection, Transfer: transfer, RequestId: c.newID(),
	})
	return Outcome(reply.GetOutcome()), err
}
