package client

import (
	"cmp"
	"context"
	"slices"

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

// ConnectOptions modify [Client.Join] and [Client.Connect].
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

// The nodes have the same limits.
const maxAliases, maxClaims = 8, 1024

func (o *ConnectOptions) check(stay Stay) error {
	if len(o.Aliases) > maxAliases {
		return api.Errorf(api.CodeLimitExceeded, "aliases has %d entries; the limit is %d", len(o.Aliases), maxAliases)
	}
	if modules := slices.Compact(slices.Sorted(slices.Values(o.Claim))); len(modules) > maxClaims {
		return api.Errorf(api.CodeLimitExceeded, "claim has %d modules; the limit is %d", len(modules), maxClaims)
	}
	if slices.Contains(o.Claim, "") {
		return api.Errorf(api.CodeInvalidArgument, "each entry of claim is required")
	}
	var texts []string
	for _, module := range o.Claim {
		texts = append(texts, "each entry of claim", module)
	}
	for _, alias := range o.Aliases {
		texts = append(texts, "each entry of aliases", alias)
	}
	return stay.check(texts...)
}

// Handover says whether a player's earlier local stays have handed their intervals over.
type Handover string

// The results of a hand-over.
const (
	// HandoverNone means that no stay owed one.
	HandoverNone Handover = "none"
	// HandoverComplete means that all have.
	HandoverComplete Handover = "complete"
	// HandoverMissed means that a shard did not answer in time. A call may be accepted
	// early, once for each key.
	HandoverMissed Handover = "missed"

	// handoverPending is the answer in a batch to a connect that would have to wait.
	handoverPending Handover = "pending"
)

// Arrival is the cluster's answer to [Client.Join] or [Client.Connect].
type Arrival struct {
	Stay    Stay
	Outcome Outcome
	// Send lists the claimed modules whose one-time data this shard must send.
	Send     []string
	Handover Handover
}

func arrivalOf(stay Stay, reply *api.ConnectResponse) Arrival {
	return Arrival{
		Stay: stay, Outcome: Outcome(reply.GetOutcome()), Send: reply.GetSend(),
		Handover: cmp.Or(Handover(reply.GetHandover()), HandoverNone), // an older node sends none
	}
}

// Connect says that a player is on this shard now, and leaves their intervals to the
// store. It never clears intervals. Messages for the player may be handled before it
// returns.
//
// If the player has joined this shard, that stay hands its intervals over and ends,
// unless options name its connection.
func (c *Client) Connect(ctx context.Context, identity string, options ConnectOptions) (Arrival, error) {
	stay := Stay{identity, cmp.Or(options.Connection, c.newID())}
	if err := options.check(stay); err != nil {
		return Arrival{}, err
	}
	bounded, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	arrival, err := c.connect(bounded, stay, options)
	if err != nil {
		return Arrival{Stay: stay}, withCause(ctx, api.AsError(err))
	}
	return arrival, nil
}

func (c *Client) connect(ctx context.Context, stay Stay, options ConnectOptions) (Arrival, error) {
	joined := c.session.decider(stay.Identity)
	local := joined != nil && joined.Stay() == stay
	if local {
		select {
		case <-joined.Ready():
		case <-ctx.Done(): // which the next step reports
		}
	} else if joined != nil && c.endStay(joined, true) != nil {
		options.FreshClient = true // a reconnect clears marks, and this will look like a move
	}
	if err := awaitDepartures(ctx, c.session.departuresOf(stay.Identity)); err != nil {
		return Arrival{}, err
	}
	if err := c.session.enter(ctx); err != nil {
		return Arrival{}, err
	}
	defer c.session.exit()
	mission, undo := c.session.begin(stay)
	reply, err := unary(ctx, c, api.ShardwardenClient.Connect, &api.ConnectRequest{
		Shard: c.config.Shard, Identity: stay.Identity, Connection: stay.Connection, Mission: mission,
		FreshClient: options.FreshClient, Claim: options.Claim, Aliases: options.Aliases, RequestId: c.newID(), Local: local,
	})
	if err != nil || Outcome(reply.GetOutcome()) == Stale {
		undo()
	}
	return arrivalOf(stay, reply), err
}

// Disconnect says that a player has left the game. It clears their marks, and
// their intervals unless those survive a disconnect. For a joined player it is
// [Player.Leave], and waits for the answer.
func (c *Client) Disconnect(ctx context.Context, stay Stay) (Outcome, error) {
	return c.leave(ctx, stay, false)
}

// Transfer says that a player has left for another shard. Their state waits for
// that shard's connect, for the nodes' --transfer-window. For a joined player it is
// [Player.Transfer], and waits for the answer.
func (c *Client) Transfer(ctx context.Context, stay Stay) (Outcome, error) {
	return c.leave(ctx, stay, true)
}

func (c *Client) leave(ctx context.Context, stay Stay, transfer bool) (Outcome, error) {
	if err := stay.check(); err != nil {
		return "", err
	}
	stay, local := c.left(stay, transfer)
	if local != nil {
		bounded, cancel := context.WithTimeout(ctx, c.config.Timeout)
		defer cancel()
		outcome, err := local.await(bounded)
		return outcome, withCause(ctx, err)
	}
	reply, err := unary(ctx, c, api.ShardwardenClient.Disconnect, &api.DisconnectRequest{
		Shard: c.config.Shard, Identity: stay.Identity, Connection: stay.Connection, Transfer: transfer, RequestId: c.newID(),
	})
	return Outcome(reply.GetOutcome()), err
}
