package relay

import (
	"context"
	"slices"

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
	locations, err := r.Players.Locate(ctx, identities...)
	if err != nil {
		return nil, err
	}
	for i, at := range locations {
		if at.Holder == "" {
			targets[i].Outcome = OutcomeOffline
		}
	}
	all, err := r.findReturned(ctx, inbox.OfShard(request.GetShard()), returns)
	if err == nil {
		err = r.dispatch(ctx, NameOf(request), all)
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
func (r *Relay) findReturned(ctx context.Context, box inbox.Box, returns []returned) (all outbox, err error) {
	var page []inbox.Message
	copied := 0
	for _, one := range returns {
		if len(page) == 0 || page[len(page)-1].Cursor.Compare(one.cursor) < 0 {
			page, _, err = r.Inboxes.Read(ctx, box, inbox.Cursor{}, one.cursor.Before(), len(returns))
			if err != nil || len(page) == 0 {
				return all, err
			}
		}
		i, found := slices.BinarySearchFunc(page, one.cursor, func(stored inbox.Message, cursor inbox.Cursor) int { return stored.Cursor.Compare(cursor) })
		if !found || page[i].TTL == 0 {
			continue
		}
		bytes, err := all.addReturned(page[i], one.targets)
		if err != nil {
			return all, err
		}
		copied += bytes
		if copied > maxCopied {
			return all, api.Errorf(api.CodeLimitExceeded, "the returns would be copied to over %d MiB in all, which is the limit", maxCopied>>20)
		}
	}
	return all, nil
}

// addReturned makes a copy for each target that is still online.
func (o *outbox) addReturned(message inbox.Message, targets []*api.TargetOutcome) (bytes int, _ error) {
	e, err := decodeEnvelope(message.Body)
	if err != nil {
		return 0, err
	}
	places := make(map[string]int, len(e.stays))
	for i, identity := range e.GetIdentities()[:min(len(e.stays), len(e.GetIdentities()))] {
		places[identity] = i
	}
	for _, target := range targets {
		place, addressed := places[target.GetIdentity()]
		switch {
		case !addressed:
			return 0, api.Errorf(api.CodeInvalidArgument, "the delivery at %s is not for %.64q", message.Cursor, target.GetIdentity())
		case target.GetOutcome() == OutcomeOffline:
			continue
		case e.GetHops() >= sending.MaxHops:
			target.Outcome = OutcomeTooManyHops
			continue
		}
		again := &api.Delivery{
			Kind: e.GetKind(), Id: e.GetId(), RpcId: e.GetRpcId(), Type: e.GetType(), Payload: e.GetPayload(), Text: e.GetText(), Json: e.GetJson(),
			Origin: e.GetOrigin(), Sender: e.GetSender(), Connection: e.GetConnection(),
			Identities: []string{target.GetIdentity()}, Hops: e.GetHops() + 1,
		}
		out := o.of(inbox.OfPlayer(target.GetIdentity()))
		if out.bytes > inbox.MaxHeldBytes {
			target.Outcome = OutcomeFull // the box would refuse it, so it is not copied
			continue
		}
		out.copies = append(out.copies, &messageCopy{envelope{again, e.stays[place : place+1]}, message.TTL, []*api.TargetOutcome{target}})
		size := proto.Size(again)
		out.bytes += size
		bytes += size
	}
	return bytes, nil
}
