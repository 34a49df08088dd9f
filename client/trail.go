package client

import (
	"hash/maphash"
	"maps"

	"github.com/shardwarden/shardwarden/api"
)

const (
	// Between one and two times this many deliveries are remembered.
	seenPerGeneration = 1 << 17
	maxAwaited        = 1 << 16
)

// A trail remembers which messages have reached whom, so that a repeat is dropped,
// and which of this shard's own are still on their way to a player who may be here.
// The outbox's lock guards it.
type trail struct {
	seed          maphash.Seed
	recent, older map[uint64]struct{}

	unanswered map[string]int    // messages, by identity
	awaited    map[string]string // the id of the last that will come through the inbox
}

func (t *trail) init() {
	t.seed, t.recent = maphash.MakeSeed(), map[uint64]struct{}{}
	t.unanswered, t.awaited = map[string]int{}, map[string]string{}
}

func (t *trail) key(id, identity string) uint64 {
	return maphash.Comparable(t.seed, [2]string{id, identity})
}

func (t *trail) seen(id, identity string) bool {
	key := t.key(id, identity)
	_, recent := t.recent[key]
	_, older := t.older[key]
	return recent || older
}

func (t *trail) see(id, identity string) (first bool) {
	if t.seen(id, identity) {
		return false
	}
	if len(t.recent) >= seenPerGeneration {
		t.older, t.recent = t.recent, make(map[uint64]struct{}, seenPerGeneration)
	}
	t.recent[t.key(id, identity)] = struct{}{}
	if t.awaited[identity] == id {
		delete(t.awaited, identity)
	}
	return true
}

func (t *trail) isTravelling(identity string) bool {
	return t.unanswered[identity] > 0 || t.awaited[identity] != ""
}

func (t *trail) depart(identities []string) {
	for _, identity := range identities {
		t.unanswered[identity]++
	}
}

// settle takes the answer to a message. An awaited one that never comes costs only
// that the next goes through the cluster too, and is awaited in its place.
func (t *trail) settle(identities []string, result *api.SendResult, own string) {
	for _, identity := range identities {
		if t.unanswered[identity]--; t.unanswered[identity] == 0 {
			delete(t.unanswered, identity)
		}
	}
	for _, target := range result.GetTargets() {
		identity, outcome := target.GetIdentity(), Outcome(target.GetOutcome())
		switch comesHere := outcome == Held || (outcome == Queued && target.GetShard() == own); {
		case identity == "" || outcome == Full:
		case comesHere && !t.seen(result.GetId(), identity):
			t.await(identity, result.GetId())
		default:
			delete(t.awaited, identity)
		}
	}
}

// await makes room by forgetting any half: nearly all are of players who landed elsewhere.
func (t *trail) await(identity, id string) {
	if len(t.awaited) >= maxAwaited {
		maps.DeleteFunc(t.awaited, func(string, string) bool { return len(t.awaited) > maxAwaited/2 })
	}
	t.awaited[identity] = id
}
