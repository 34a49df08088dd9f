package fsm

import (
	"cmp"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/registry"
)

// maxTokens includes revoked and expired tokens. They are kept until their room is needed,
// so that neither a repeated create nor a restore brings one back.
const maxTokens = 4096

// Tokens is an immutable set. The zero value is empty.
type Tokens struct {
	byID map[string]*Token
}

// Find returns the token whose text has this SHA-256, or nil. It does not allocate.
func (t Tokens) Find(sum [32]byte) *Token {
	var hash [64]byte
	hex.Encode(hash[:], sum[:])
	if token := t.byID[string(hash[:idLength])]; token != nil && token.Hash == string(hash[:]) {
		return token
	}
	return nil
}

// Get returns the token with this id, or nil.
func (t Tokens) Get(id string) *Token { return t.byID[id] }

// All returns the tokens, oldest first.
func (t Tokens) All() []*Token {
	return slices.SortedFunc(maps.Values(t.byID), func(a, b *Token) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Hash, b.Hash))
	})
}

// with adds or replaces tokens. It makes room by forgetting the oldest revoked or
// expired ones.
func (t Tokens) with(now time.Time, tokens ...*Token) (Tokens, error) {
	next := Tokens{make(map[string]*Token, len(t.byID)+len(tokens))}
	maps.Copy(next.byID, t.byID)
	for _, token := range tokens {
		next.byID[token.ID()] = token
	}
	if len(next.byID) <= maxTokens {
		return next, nil
	}
	for _, token := range next.All() {
		if len(next.byID) > maxTokens && !token.Live(now) {
			delete(next.byID, token.ID())
		}
	}
	if len(next.byID) > maxTokens {
		return t, refuse(registry.LimitExceeded, "this would make %d live tokens; the limit is %d", len(next.byID), maxTokens)
	}
	return next, nil
}

// loadTokens checks the tokens of a snapshot or a backup.
func loadTokens(stored []*Token) (Tokens, error) {
	if len(stored) == 0 {
		return Tokens{}, nil
	}
	for _, token := range stored {
		if err := cmp.Or(token, &Token{}).Check(); err != nil {
			return Tokens{}, err
		}
	}
	return Tokens{}.with(time.Time{}, stored...)
}

// createToken succeeds again for the same token, so that a retry is safe.
func (s *State) createToken(token Token, stamp Stamp) error {
	if err := token.Check(); err != nil {
		return err
	}
	token.Created = cmp.Or(token.Created, stamp.At)
	token.Revoked = time.Time{}
	if old := s.Tokens.Get(token.ID()); old != nil {
		switch {
		case !old.Live(stamp.At):
			return refuse(registry.IDTaken, "this is %s, which is revoked or expired for good; make a new one", old)
		case !old.sameAs(&token):
			return refuse(registry.IDTaken, "this is already %s", old.describe())
		default:
			return nil
		}
	}
	for _, other := range s.Tokens.byID {
		if other.Name == token.Name && other.Live(stamp.At) {
			return refuse(registry.NameTaken, "a token named %s exists; revoke it, or choose another name", token.Name)
		}
	}
	tokens, err := s.Tokens.with(stamp.At, &token)
	if err != nil {
		return err
	}
	s.Tokens = tokens
	s.record(stamp, "token.create", token.describe())
	return nil
}

// seedToken works only once in a cluster's life, so that no restart of a node brings
// the first token back.
func (s *State) seedToken(token Token, stamp Stamp) error {
	if s.Seeded {
		return nil
	}
	err := s.createToken(token, stamp)
	s.Seeded = err == nil
	return err
}

func (s *State) revokeToken(id string, stamp Stamp) error {
	old := s.Tokens.Get(id)
	if old == nil || !old.Revoked.IsZero() {
		return nil
	}
	revoked := *old
	revoked.Revoked = cmp.Or(stamp.At, time.Unix(0, 0).UTC())
	tokens, err := s.Tokens.with(stamp.At, &revoked)
	s.Tokens = tokens
	s.record(stamp, "token.revoke", old.String())
	return err
}

// Restorable compares a backup's tokens with t. It returns those that t lacks, those that
// only the backup has revoked, and those that only t has revoked. A restore takes over the
// first two groups, and the third only with [Command.ReviveTokens].
func (t Tokens) Restorable(backup Tokens, now time.Time) (missing, revoked, revivable []*Token) {
	for _, saved := range backup.All() {
		current := t.Get(saved.ID())
		switch {
		case current == nil:
			missing = append(missing, saved)
		case current.Revoked.IsZero() && !saved.Revoked.IsZero():
			revoked = append(revoked, saved)
		case !current.Revoked.IsZero() && saved.Live(now):
			revivable = append(revivable, saved)
		}
	}
	return missing, revoked, revivable
}
