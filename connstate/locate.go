package connstate

import (
	"context"
	"encoding/binary"
	"math"
	"time"

	"github.com/shardwarden/shardwarden/ratestore"
)

// Location says where an identity is. The zero value is nowhere.
type Location struct {
	// Holder is, in transit, the shard that it has left.
	Holder    string
	InTransit bool
	// Since is when the stay began, on the backend's clock. It tells one stay from
	// the next.
	Since time.Duration
}

// Locate finds each identity, and touches none.
func (s *Store) Locate(ctx context.Context, identities ...string) ([]Location, error) {
	return s.backend.locate(ctx, identities)
}

func (m *memory) locate(_ context.Context, identities []string) ([]Location, error) {
	m.lock()
	defer m.mu.Unlock()
	locations := make([]Location, len(identities))
	for i, name := range identities {
		if p := m.identities[ratestore.Subject("", name)]; p != nil && m.now < p.deadline && p.phase != vacant && !p.late {
			locations[i] = Location{Holder: p.holder, InTransit: p.phase == inTransit, Since: p.since}
		}
	}
	return locations, nil
}

func (r *redisBackend) locate(ctx context.Context, identities []string) ([]Location, error) {
	answers, err := r.Each(ctx, locateScript, len(identities), func(i int) (base, key string) {
		base = r.bases[bucketOf("", identities[i])]
		return base, base + ratestore.Subject("", identities[i])
	})
	const holderAt = 1 + 8
	locations := make([]Location, len(answers))
	for i, answer := range answers {
		if len(answer) >= holderAt {
			since := math.Float64frombits(binary.BigEndian.Uint64([]byte(answer[1:holderAt])))
			locations[i] = Location{Holder: answer[holderAt:], InTransit: answer[0] == 1, Since: time.Duration(since) * time.Microsecond}
		}
	}
	return locations, err
}
