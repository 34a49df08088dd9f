package client

import (
	"slices"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/sending"
	"github.com/shardwarden/shardwarden/registry"
)

// Flush releases all that has been scheduled. Call it once a tick; it does not wait.
// Targets on this shard are served in process, also while no node answers. The rest
// go to the cluster in order, with as few requests as will do.
func (m *Messenger) Flush() {
	var failures []*MessageError
	m.outbox.release(func(out *outgoing) {
		if local := m.takeLocal(out); local != nil && !m.inbox.serveLocally(local) {
			for i := range out.outcomes {
				out.outcomes[i].Outcome = Full
			}
			failures = append(failures, local.errorOf(ErrFull, errNotHandled))
		}
	})
	for _, failure := range failures {
		_ = m.fail(failure)
	}
}

// takeLocal takes this shard's targets out of a message, and returns their arrival
// or nil. It needs the outbox's lock.
func (m *Messenger) takeLocal(out *outgoing) *arrival {
	message, own := out.message, m.client.config.Shard
	if out.def == nil {
		return nil // only a node can say whether it may go
	}
	var here []string
	message.Identities = slices.DeleteFunc(sending.Distinct(message.GetIdentities(), message.GetExcludeIdentities()), func(identity string) bool {
		// It must not overtake what is on its way to that player through the cluster.
		_, local := m.client.session.find(identity)
		if local = local && !m.outbox.isTravelling(identity); local {
			here, out.outcomes = append(here, identity), append(out.outcomes, TargetOutcome{identity, own, Queued})
		}
		return local
	})
	wholeShard := (message.GetEveryone() || slices.Contains(message.GetShards(), own)) && !slices.Contains(message.GetExcludeShards(), own)
	if wholeShard {
		message.Shards = slices.DeleteFunc(message.GetShards(), func(shard string) bool { return shard == own })
		message.ExcludeShards, out.outcomes = append(message.ExcludeShards, own), append(out.outcomes, TargetOutcome{"", own, Queued})
	} else if len(here) == 0 {
		return nil
	}
	a := &arrival{message: message, payload: out.payload, receiver: out.receiver, value: out.value, Delivery: &api.Delivery{
		RpcId: message.GetRpcId(), Type: message.GetType(), Identities: here,
		Origin: own, Sender: message.GetCall().GetSender().GetIdentity(), Connection: message.GetConnection(),
	}}
	if wholeShard && out.def.Direction == registry.ServerToAllClients {
		a.AllPlayers, a.ExcludeIdentities = true, message.GetExcludeIdentities()
	} else {
		a.ForShard = wholeShard
	}
	return a
}
