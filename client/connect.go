package client

import (
	"cmp"
	"context"
	"slices"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/failover"
	"github.com/shardwarden/shardwarden/internal/shared/aliases"
	"github.com/shardwarden/shardwarden/internal/shared/bounds"
)

// Outcome is the result of a connect or a disconnect, or what became of a message. More
// outcomes may be added.
type Outcome string

// The outcomes of a connect and of a disconnect.
const (
	// Arrived is a connect of a player who was on no shard. The player has no marks.
	Arrived Outcome = "new"
	// Unchanged is a connect of a stay that the cluster has already.
	Unchanged Outcome = "unchanged"
	// Reconnected is a connect of a player who was on this shard, with another connection.
	// It clears the player's marks.
	Reconnected Outcome = "reconnected"
	// Moved is a connect of a player who was on another shard or in transit. The player keeps
	// their marks, unless [ConnectOptions.FreshClient] is set.
	Moved Outcome = "moved"

	// Cleared is a disconnect of a player who has left the game.
	Cleared Outcome = "cleared"
	// InTransit is a transfer. The player's state waits for the next shard.
	InTransit Outcome = "in_transit"

	// Stale means that the stay was over already, and that nothing changed.
	Stale Outcome = "stale"
)

// Stay names one visit of a player to this shard. [Client.Connect] and [Player.Stay] return
// one. A shard that does not connect its players gives only the Identity.
type Stay struct {
	Identity string
	// Connection lets the cluster tell a late request of an earlier visit from a current one.
	Connection string
}

// validate also takes further pairs of a field's name and its value.
func (s Stay) validate(more ...string) error {
	return validateTexts(append(more, "identity", s.Identity, "connection", s.Connection)...)
}

// ConnectOptions are the optional arguments of [Client.Join] and [Client.Connect].
type ConnectOptions struct {
	// Connection must be different for each stay. The default is random.
	Connection string
	// FreshClient says that the game client has lost its state on the way here. A move then
	// clears the player's marks, so that one-time data is sent again.
	FreshClient bool
	// Claim lists modules to claim in the same step, as by [Client.Claim].
	Claim []string
	// Aliases are up to eight other names by which operators can find the player, such as a
	// Steam id or a display name. None can fail the connect: further ones are left out, long
	// ones are cut, and U+FFFD replaces what is not UTF-8.
	Aliases []string
}

func (o *ConnectOptions) validate(stay Stay) error {
	modules := slices.Compact(slices.Sorted(slices.Values(o.Claim)))
	if len(modules) > bounds.MaxMarks {
		return api.Errorf(api.CodeLimitExceeded, "claim has %d modules; the limit is %d", len(modules), bounds.MaxMarks)
	}
	if slices.Contains(o.Claim, "") {
		return api.Errorf(api.CodeInvalidArgument, "each entry of claim is required")
	}
	var texts []string
	for _, module := range o.Claim {
		texts = append(texts, "each entry of claim", module)
	}
	return stay.validate(texts...)
}

// Handover says whether the shards that a player was on before have handed the player's
// intervals over.
type Handover string

// The results of a hand-over.
const (
	// HandoverNone means that no shard had any to hand over.
	HandoverNone Handover = "none"
	// HandoverComplete means that all have been handed over.
	HandoverComplete Handover = "complete"
	// HandoverMissed means that a shard did not answer in time. For each interval that was
	// open there, one call may be accepted early.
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
		Stay:     stay,
		Outcome:  Outcome(reply.GetOutcome()),
		Send:     reply.GetSend(),
		Handover: cmp.Or(Handover(reply.GetHandover()), HandoverNone), // an older node sends none
	}
}

// Connect tells the cluster that a player is on this shard, and waits for its answer. Unlike
// [Client.Join], it leaves the player's intervals to the store. It never clears intervals.
// Messages for the player may be handled before it returns.
//
// If the player has joined this shard, that stay hands its intervals over and ends, unless
// options name its connection.
func (c *Client) Connect(ctx context.Context, identity string, options ConnectOptions) (Arrival, error) {
	stay := Stay{identity, cmp.Or(options.Connection, c.ids.Next())}
	if err := options.validate(stay); err != nil {
		return Arrival{}, err
	}
	bounded, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	arrival, err := c.connect(bounded, stay, options)
	if err != nil {
		return Arrival{Stay: stay}, failover.WithContextError(ctx, api.AsError(err))
	}
	return arrival, nil
}

func (c *Client) connect(ctx context.Context, stay Stay, options ConnectOptions) (Arrival, error) {
	joined := c.session.localPlayer(stay.Identity)
	isJoinedStay := joined != nil && joined.Stay() == stay
	if isJoinedStay {
		select {
		case <-joined.Ready():
		case <-ctx.Done(): // the next steps report it
		}
	} else if joined != nil {
		disconnect := c.endStay(joined, true)
		// A reconnect clears the marks, but after that disconnect it will look like a move.
		options.FreshClient = options.FreshClient || disconnect != nil
	}
	if err := waitForDisconnects(ctx, c.session.disconnectsOf(stay.Identity)); err != nil {
		return Arrival{}, err
	}
	if err := c.session.holdMission(ctx); err != nil {
		return Arrival{}, err
	}
	defer c.session.releaseMission()

	mission, undo := c.session.addConnected(stay)
	reply, err := failover.Call(ctx, c.nodes, api.ShardwardenClient.Connect, &api.ConnectRequest{
		Shard: c.config.Shard, Identity: stay.Identity, Connection: stay.Connection, Mission: mission,
		FreshClient: options.FreshClient, Claim: options.Claim, Aliases: aliases.Clean(options.Aliases), RequestId: c.ids.Next(), Local: isJoinedStay,
	})
	if err != nil || Outcome(reply.GetOutcome()) == Stale {
		undo()
	}
	return arrivalOf(stay, reply), err
}

// Disconnect tells the cluster that a player has left the game. That clears their marks, and
// those of their intervals that do not survive a disconnect. For a joined player it is
// [Player.Leave], except that it waits for the answer.
func (c *Client) Disconnect(ctx context.Context, stay Stay) (Outcome, error) {
	return c.disconnect(ctx, stay, false)
}

// Transfer tells the cluster that a player has left for another shard. Their state waits for
// that shard's connect, for as long as the nodes' --transfer-window. For a joined player it is
// [Player.Transfer], except that it waits for the answer.
func (c *Client) Transfer(ctx context.Context, stay Stay) (Outcome, error) {
	return c.disconnect(ctx, stay, true)
}

func (c *Client) disconnect(ctx context.Context, stay Stay, transfer bool) (Outcome, error) {
	if err := stay.validate(); err != nil {
		return "", err
	}
	stay, local := c.removeStay(stay, transfer)
	if local != nil {
		bounded, cancel := context.WithTimeout(ctx, c.config.Timeout)
		defer cancel()
		outcome, err := local.wait(bounded)
		return outcome, failover.WithContextError(ctx, err)
	}
	reply, err := failover.Call(ctx, c.nodes, api.ShardwardenClient.Disconnect, &api.DisconnectRequest{
		Shard: c.config.Shard, Identity: stay.Identity, Connection: stay.Connection, Transfer: transfer, RequestId: c.ids.Next(),
	})
	return Outcome(reply.GetOutcome()), err
}

// removeStay ends a stay of either kind in the session. It returns the stay with its
// connection, if the caller left that out and it is known. For a local stay it also returns
// the disconnect, which is being sent in the background.
func (c *Client) removeStay(stay Stay, transfer bool) (Stay, *localDisconnect) {
	s := &c.session
	matches := func(connection string) bool { return stay.Connection == "" || stay.Connection == connection }
	if p := s.localPlayer(stay.Identity); p != nil && matches(p.Stay().Connection) {
		stay = p.Stay()
		d := c.endStay(p, transfer)
		if d != nil {
			return stay, d
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if connected, known := s.connected[stay.Identity]; known && matches(connected.connection) {
		delete(s.connected, stay.Identity)
		return Stay{stay.Identity, connected.connection}, nil
	}
	// A second disconnect, without the intervals, could overtake the first.
	for _, d := range s.disconnects[stay.Identity] {
		if matches(d.stay.Connection) {
			return d.stay, d
		}
	}
	return stay, nil
}
