package client

import (
	"hash/maphash"
	"maps"
	"sync"

	"github.com/shardwarden/shardwarden/api"
)

const (
	// To detect duplicates, the ids of between one and two times this many deliveries are kept.
	deliveredPerGeneration = 1 << 17
	maxExpected            = 1 << 16

	// wholeShard stands for the identity in a delivery to the shard or to all its players.
	wholeShard = ""
)

// A deliveryTracker knows which messages have reached whom, so that a duplicate is dropped. It
// also knows which of this shard's own messages are still on their way through the cluster to a
// player who may be here, so that a local message does not overtake them. It is safe for
// concurrent use, also while the outbox's lock is held.
type deliveryTracker struct {
	seed maphash.Seed

	mu sync.Mutex
	// These hold hashes of a message id and an identity. older is dropped when recent is full.
	recent, older map[uint64]struct{}

	// unanswered counts the messages that no node has answered yet, by identity.
	unanswered map[string]int
	// expected has the id of the last message that should come through the inbox, by identity.
	expected map[string]string
}

func (t *deliveryTracker) init() {
	t.seed = maphash.MakeSeed()
	t.recent = map[uint64]struct{}{}
	t.unanswered = map[string]int{}
	t.expected = map[string]string{}
}

func (t *deliveryTracker) hash(id, identity string) uint64 {
	return maphash.Comparable(t.seed, [2]string{id, identity})
}

func (t *deliveryTracker) wasDelivered(id, identity string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.remembers(id, identity)
}

// remembers is wasDelivered for a caller that holds the lock.
func (t *deliveryTracker) remembers(id, identity string) bool {
	hash := t.hash(id, identity)
	_, recent := t.recent[hash]
	_, older := t.older[hash]
	return recent || older
}

// markDelivered records that a message has reached a player or wholeShard.
func (t *deliveryTracker) markDelivered(id, identity string) (first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.remembers(id, identity) {
		return false
	}
	if len(t.recent) >= deliveredPerGeneration {
		t.older = t.recent
		t.recent = make(map[uint64]struct{}, deliveredPerGeneration)
	}
	t.recent[t.hash(id, identity)] = struct{}{}
	if t.expected[identity] == id {
		delete(t.expected, identity)
	}
	return true
}

func (t *deliveryTracker) hasMessageInFlight(identity string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.unanswered[identity] > 0 || t.expected[identity] != ""
}

// sending records a message that is about to leave. Call answered for it later.
func (t *deliveryTracker) sending(identities []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, identity := range identities {
		t.unanswered[identity]++
	}
}

// answered takes the node's answer to a message, which is nil if there is none.
//
// An expected message may never come. That costs little: the player's next message goes through
// the cluster too, and is expected in its place.
func (t *deliveryTracker) answered(identities []string, result *api.SendResult, ownShard string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, identity := range identities {
		t.unanswered[identity]--
		if t.unanswered[identity] == 0 {
			delete(t.unanswered, identity)
		}
	}
	for _, target := range result.GetTargets() {
		identity := target.GetIdentity()
		outcome := Outcome(target.GetOutcome())
		if identity == wholeShard || outcome == Full {
			continue
		}
		mayComeHere := outcome == Held || (outcome == Queued && target.GetShard() == ownShard)
		if mayComeHere && !t.remembers(result.GetId(), identity) {
			t.expect(identity, result.GetId())
		} else {
			delete(t.expected, identity)
		}
	}
}

// expect makes room by forgetting an arbitrary half. Nearly all entries are of players who
// have arrived on another shard. It needs the lock.
func (t *deliveryTracker) expect(identity, id string) {
	if len(t.expected) >= maxExpected {
		maps.DeleteFunc(t.expected, func(string, string) bool { return len(t.expected) > maxExpected/2 })
	}
	t.expected[identity] = id
}
