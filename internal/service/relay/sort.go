package relay

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/sending"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
)

// A pile is what one request has for one box.
type pile struct {
	box    inbox.Box
	copies []*messageCopy
	// bytes is counted only for returns. A send is no larger than its request.
	bytes int
}

// A messageCopy becomes one message. Its targets learn what became of it.
type messageCopy struct {
	envelope
	ttl     time.Duration
	targets []*api.TargetOutcome
}

// piles keeps them in the order of their first use.
type piles struct {
	list  []*pile
	byBox map[inbox.Box]*pile
}

func (p *piles) of(box inbox.Box) *pile {
	if p.byBox == nil {
		p.byBox = map[inbox.Box]*pile{}
	}
	if p.byBox[box] == nil {
		p.byBox[box] = &pile{box: box}
		p.list = append(p.list, p.byBox[box])
	}
	return p.byBox[box]
}

// A sorter makes one copy of each message for each box that its targets need.
type sorter struct {
	*plan
	piles
	origin string
	places map[string]int // of identities among the plan's routes
}

func newSorter(request *api.SendRequest, p *plan) *sorter {
	_, places := identitiesOf(request.GetMessages(), p.Rulings)
	return &sorter{plan: p, origin: request.GetShard(), places: places}
}

func (s *sorter) sort(message *api.Message, id string, ruling Ruling) *api.SendResult {
	result := &api.SendResult{Accepted: true, Id: id}
	for _, identity := range sending.Distinct(message.GetIdentities(), message.GetExcludeIdentities()) {
		route, target := s.Routes[s.places[identity]], &api.TargetOutcome{Identity: identity, Outcome: Offline}
		result.Targets = append(result.Targets, target)
		switch {
		case route.Hold:
			s.copyFor(inbox.OfPlayer(identity), message, id, target).Identities = []string{identity}
		case route.Shard != "":
			target.Shard = route.Shard
			c := s.copyFor(inbox.OfShard(route.Shard), message, id, target)
			c.Identities, c.stays = append(c.Identities, identity), append(c.stays, route.Stay)
		}
	}
	shards := message.GetShards()
	if message.GetEveryone() {
		shards = slices.Concat(shards, s.Present)
	}
	for _, shard := range sending.Distinct(shards, message.GetExcludeShards()) {
		target := &api.TargetOutcome{Shard: shard, Outcome: Offline}
		result.Targets = append(result.Targets, target)
		if _, present := slices.BinarySearch(s.Present, shard); !present {
			continue
		}
		if c := s.copyFor(inbox.OfShard(shard), message, id, target); ruling.ToPlayers {
			c.AllPlayers, c.ExcludeIdentities = true, message.GetExcludeIdentities()
		} else {
			c.ForShard = true
		}
	}
	return result
}

// copyFor returns the message's copy for a box, with one more target.
func (s *sorter) copyFor(box inbox.Box, message *api.Message, id string, target *api.TargetOutcome) *messageCopy {
	pile := s.of(box)
	if len(pile.copies) == 0 || pile.copies[len(pile.copies)-1].GetId() != id {
		pile.copies = append(pile.copies, &messageCopy{
			ttl: cmp.Or(time.Duration(message.GetTtlMs())*time.Millisecond, defaultLife),
			envelope: envelope{Delivery: &api.Delivery{
				Kind: KindMessage, Id: id, RpcId: message.GetRpcId(), Type: message.GetType(),
				Payload: message.GetPayload(), Text: message.GetText(), Json: message.GetJson(),
				Origin: s.origin, Sender: message.GetCall().GetSender().GetIdentity(), Connection: message.GetConnection(), Hops: message.GetHops(),
			}},
		})
	}
	c := pile.copies[len(pile.copies)-1]
	c.targets = append(c.targets, target)
	return c
}
