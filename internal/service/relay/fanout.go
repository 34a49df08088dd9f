package relay

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/sending"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
)

// An outgoing is what one request has for one box.
type outgoing struct {
	box    inbox.Box
	copies []*messageCopy
	// bytes is counted only for returns. A send is no larger than its request.
	bytes int
}

// A messageCopy is a message for one box. Its targets get its outcome.
type messageCopy struct {
	envelope
	ttl     time.Duration
	targets []*api.TargetOutcome
}

// An outbox has all that one request posts, with the boxes in the order of their first use.
type outbox struct {
	list  []*outgoing
	byBox map[inbox.Box]*outgoing
}

func (o *outbox) of(box inbox.Box) *outgoing {
	if o.byBox == nil {
		o.byBox = map[inbox.Box]*outgoing{}
	}
	if o.byBox[box] == nil {
		o.byBox[box] = &outgoing{box: box}
		o.list = append(o.list, o.byBox[box])
	}
	return o.byBox[box]
}

// A fanout makes one copy of each message for each box that its targets need.
type fanout struct {
	*plan
	outbox
	origin string
	places map[string]int // of identities among the plan's routes
}

func newFanout(request *api.SendRequest, p *plan) *fanout {
	_, places := identitiesOf(request.GetMessages(), p.Decisions)
	return &fanout{plan: p, origin: request.GetShard(), places: places}
}

func (f *fanout) add(message *api.Message, id string, decision Decision) *api.SendResult {
	result := &api.SendResult{Accepted: true, Id: id}
	for _, identity := range sending.Distinct(message.GetIdentities(), message.GetExcludeIdentities()) {
		route := f.Routes[f.places[identity]]
		target := &api.TargetOutcome{Identity: identity, Outcome: OutcomeOffline}
		result.Targets = append(result.Targets, target)
		switch {
		case route.Hold:
			f.copyFor(inbox.OfPlayer(identity), message, id, target).Identities = []string{identity}
		case route.Shard != "":
			target.Shard = route.Shard
			c := f.copyFor(inbox.OfShard(route.Shard), message, id, target)
			c.Identities = append(c.Identities, identity)
			c.stays = append(c.stays, route.Stay)
		}
	}
	shards := message.GetShards()
	if message.GetEveryone() {
		shards = slices.Concat(shards, f.Present)
	}
	for _, shard := range sending.Distinct(shards, message.GetExcludeShards()) {
		target := &api.TargetOutcome{Shard: shard, Outcome: OutcomeOffline}
		result.Targets = append(result.Targets, target)
		if _, present := slices.BinarySearch(f.Present, shard); !present {
			continue
		}
		c := f.copyFor(inbox.OfShard(shard), message, id, target)
		if decision.ToPlayers {
			c.AllPlayers = true
			c.ExcludeIdentities = message.GetExcludeIdentities()
		} else {
			c.ForShard = true
		}
	}
	return result
}

// copyFor returns the message's copy for a box, with one more target.
func (f *fanout) copyFor(box inbox.Box, message *api.Message, id string, target *api.TargetOutcome) *messageCopy {
	out := f.of(box)
	if len(out.copies) == 0 || out.copies[len(out.copies)-1].GetId() != id {
		out.copies = append(out.copies, &messageCopy{
			ttl: cmp.Or(time.Duration(message.GetTtlMs())*time.Millisecond, defaultTTL),
			envelope: envelope{Delivery: &api.Delivery{
				Kind: KindMessage, Id: id, RpcId: message.GetRpcId(), Type: message.GetType(),
				Payload: message.GetPayload(), Text: message.GetText(), Json: message.GetJson(),
				Origin: f.origin, Sender: message.GetCall().GetSender().GetIdentity(), Connection: message.GetConnection(), Hops: message.GetHops(),
			}},
		})
	}
	c := out.copies[len(out.copies)-1]
	c.targets = append(c.targets, target)
	return c
}
