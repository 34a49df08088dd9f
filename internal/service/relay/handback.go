package relay

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/sending"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
)

// returned is one delivery that a shard hands back. Its message is read from the inbox
// again, so a shard can hand back only what it was sent, and cannot change its origin.
type returned struct {
	cursor  inbox.Cursor
	targets []*api.TargetOutcome
}

// HandBack routes deliveries again, through the boxes of their players.
func (r *Relay) HandBack(ctx context.Context, request *api.HandBackRequest) (*api.HandBackResponse, error) {
	returns, targets, err := readReturns(request)
	if err != nil {
		return nil, err
	}
	release, err := r.Reserve(ctx, len(targets)*targetBytes+min(len(returns)*sending.MaxPayload, r.Inboxes.MaxBytes()))
	if err != nil {
		return nil, err
	}
	defer release()
	identities := make([]string, len(targets))
	for i, target := range targets {
		identities[i] = target.GetIdentity()
	}
	moves, err := r.newReturner(ctx, request.GetShard(), identities)
	if err == nil {
		err = r.findReturned(ctx, inbox.OfShard(request.GetShard()), returns, moves)
	}
	if err == nil {
		err = r.dispatch(ctx, inbox.Moved, NameOf(request), moves.outbox)
	}
	if err != nil {
		return nil, err
	}
	reply := &api.HandBackResponse{}
	counts := map[string]int{}
	for _, target := range targets {
		reply.Outcomes = append(reply.Outcomes, target.GetOutcome())
		counts[target.GetOutcome()]++
	}
	r.countAll("hand_back", counts)
	if full := counts[OutcomeFull]; full > 0 {
		moves.dropped[OutcomeFull] = full
	}
	r.countDrops(moves.dropped)
	return reply, nil
}

// readReturns gives the returns in the inbox's order, and targets in the request's.
// A pair of cursor and identity that is named twice is returned once.
func readReturns(request *api.HandBackRequest) (returns []returned, targets []*api.TargetOutcome, _ error) {
	type key struct {
		cursor   inbox.Cursor
		identity string
	}
	named := map[key]*api.TargetOutcome{}
	for i, wire := range request.GetReturns() {
		cursor, err := inbox.ParseCursor(wire.GetCursor())
		if err == nil {
			err = sending.CheckNames("identities", wire.GetIdentities())
		}
		switch {
		case err != nil:
			return nil, nil, api.Errorf(api.CodeInvalidArgument, "returns[%d]: %v", i, err)
		case wire.GetCursor() == "" || len(wire.GetIdentities()) == 0:
			return nil, nil, api.Errorf(api.CodeInvalidArgument, "returns[%d] needs cursor and identities", i)
		case i >= sending.MaxList || len(targets)+len(wire.GetIdentities()) > sending.MaxTargets:
			return nil, nil, api.Errorf(api.CodeLimitExceeded, "a hand-back may have %d returns, with %d identities in all", sending.MaxList, sending.MaxTargets)
		}
		one := returned{cursor: cursor}
		for _, identity := range wire.GetIdentities() {
			target := named[key{cursor, identity}]
			if target == nil {
				target = &api.TargetOutcome{Identity: identity, Outcome: OutcomeExpired}
				named[key{cursor, identity}] = target
				one.targets = append(one.targets, target)
			}
			targets = append(targets, target)
		}
		if len(one.targets) > 0 {
			returns = append(returns, one)
		}
	}
	slices.SortStableFunc(returns, func(a, b returned) int { return a.cursor.Compare(b.cursor) })
	return returns, targets, nil
}

// findReturned finds the returned messages, a page of the inbox at a time.
func (r *Relay) findReturned(ctx context.Context, box inbox.Box, returns []returned, moves *returner) error {
	var messages []inbox.Message
	for _, one := range returns {
		if len(messages) == 0 || messages[len(messages)-1].Cursor.Compare(one.cursor) < 0 {
			page, err := r.Inboxes.Read(ctx, box, inbox.Cursor{}, one.cursor.Before(), len(returns))
			messages = page.Messages
			if err != nil || len(messages) == 0 {
				return err
			}
		}
		i, found := slices.BinarySearchFunc(messages, one.cursor, compareCursor)
		if !found {
			continue
		}
		if err := moves.addReturned(messages[i], one.targets); err != nil {
			return err
		}
		if moves.bytes > maxCopied {
			return api.Errorf(api.CodeLimitExceeded, "the returns would be copied to over %d MiB in all, which is the limit", maxCopied>>20)
		}
	}
	return nil
}

// A returner copies messages from a shard's inbox to the boxes of their players.
type returner struct {
	outbox
	bytes   int
	dropped drops

	offline map[string]bool
	// A stay that began by lastFinish may have ended with its shard, not by a logout.
	lastFinish time.Duration
}

func (r *Relay) newReturner(ctx context.Context, shard string, identities []string) (*returner, error) {
	moves := &returner{dropped: drops{}, offline: map[string]bool{}}
	locations, err := r.Players.Locate(ctx, identities...)
	if err != nil {
		return nil, err
	}
	for i, at := range locations {
		if at.Holder == "" {
			moves.offline[identities[i]] = true
		}
	}
	if len(moves.offline) > 0 {
		// This comes second: a finish is recorded before it clears anyone.
		moves.lastFinish, err = r.Players.LastFinish(ctx, shard)
	}
	return moves, err
}

// addReturned makes a copy for each target that has not logged out.
func (m *returner) addReturned(message inbox.Message, targets []*api.TargetOutcome) error {
	if message.Removed {
		for _, target := range targets {
			target.Outcome = OutcomeHeld // it was rescued
		}
		return nil
	}
	if message.TTL == 0 {
		m.dropped[OutcomeExpired]++
		return nil
	}
	e, err := decodeEnvelope(message.Body)
	if err != nil {
		return err
	}
	places := make(map[string]int, len(e.stays))
	for i, identity := range e.addressees() {
		places[identity] = i
	}
	for _, target := range targets {
		place, addressed := places[target.GetIdentity()]
		switch {
		case !addressed:
			return api.Errorf(api.CodeInvalidArgument, "the delivery at %s is not for %.64q", message.Cursor, target.GetIdentity())
		case e.stays[place] == rescued:
			target.Outcome = OutcomeHeld
		case m.offline[target.GetIdentity()] && e.stays[place] > m.lastFinish:
			target.Outcome = OutcomeOffline
			m.dropped[OutcomeOffline]++
		default:
			m.add(e, e.stays[place], message.TTL, target)
		}
	}
	return nil
}

// add makes one player's copy of a message, which was routed to that stay.
func (m *returner) add(e envelope, stay, ttl time.Duration, target *api.TargetOutcome) {
	if e.GetHops() >= sending.MaxHops {
		target.Outcome = OutcomeTooManyHops
		m.dropped[OutcomeTooManyHops]++
		return
	}
	out := m.of(inbox.OfPlayer(target.GetIdentity()))
	if out.bytes > inbox.MaxHeldBytes {
		target.Outcome = OutcomeFull // the box would refuse it, so it is not copied
		return
	}
	again := &api.Delivery{
		Kind: e.GetKind(), Id: e.GetId(), RpcId: e.GetRpcId(), Type: e.GetType(), Payload: e.GetPayload(), Text: e.GetText(), Json: e.GetJson(),
		Origin: e.GetOrigin(), Sender: e.GetSender(), Connection: e.GetConnection(),
		Identities: []string{target.GetIdentity()}, Hops: e.GetHops() + 1,
	}
	out.copies = append(out.copies, &messageCopy{envelope{again, []time.Duration{stay}}, ttl, []*api.TargetOutcome{target}})
	size := proto.Size(again)
	out.bytes += size
	m.bytes += size
}
