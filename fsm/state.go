package fsm

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/registry"
)

// State is the replicated state at one point of the log. It must not be modified.
type State struct {
	Registry  *registry.Registry
	Chronicle Chronicle
	// Members is sorted by id.
	Members []Member
	Tokens  Tokens
	// Seeded is set once the first admin token has been taken from a node's config.
	Seeded bool
	// Index is the index of the last log entry applied.
	Index uint64
	// Hash is a running hash of every command applied. Replicas at the same Index have the
	// same Hash.
	Hash string
	// Format is the newest format among those commands. Every member must be able to
	// read it.
	Format int

	trail      auditTrail
	backlog    watchBacklog
	superseded chan struct{}
}

// Member is what the cluster knows about one node.
type Member struct {
	ID string `json:"id"`
	// Instance identifies the node's data folder, so that a wiped node is
	// recognised under its old id.
	Instance string `json:"instance"`
	Version  string `json:"version"`
	// Format is the newest format that the node can read.
	Format int `json:"format"`

	HTTPAddress  string `json:"http_address"`
	GRPCAddress  string `json:"grpc_address"`
	RaftAddress  string `json:"raft_address"`
	RouteAddress string `json:"route_address,omitempty"` // of its embedded NATS
}

// Superseded is closed once there is a newer State.
func (s *State) Superseded() <-chan struct{} {
	return s.superseded
}

// Member returns the member with this id.
func (s *State) Member(id string) (Member, bool) {
	i := slices.IndexFunc(s.Members, func(m Member) bool { return m.ID == id })
	if i < 0 {
		return Member{}, false
	}
	return s.Members[i], true
}

// run executes c. s is a copy of the state that is not published yet.
func (s *State) run(c *Command) (changes []registry.Change, err error) {
	switch {
	case c.changesRegistry():
		changes, err = s.changeRegistry(c)
	case len(c.Restore) > 0:
		err = s.restore(c.Restore, c.ReviveTokens, c.Stamp)
	case c.PutMember != nil:
		s.putMember(*c.PutMember, c.Stamp)
	case c.RemoveMember != "":
		s.removeMember(c.RemoveMember, c.Stamp)
	case c.CreateToken != nil:
		err = s.createToken(*c.CreateToken, c.Stamp)
	case c.SeedToken != nil:
		err = s.seedToken(*c.SeedToken, c.Stamp)
	case c.RevokeToken != "":
		err = s.revokeToken(c.RevokeToken, c.Stamp)
	case c.RaiseFormat > 0:
		s.raiseFormat(c.RaiseFormat, c.Stamp)
	default:
		s.record(c.Stamp, c.Note.Action, c.Note.Detail)
	}
	return changes, err
}

func (s *State) raiseFormat(format int, stamp Stamp) {
	if format > s.Format {
		s.record(stamp, "format.raise", fmt.Sprintf("from %d to %d; nodes that cannot read it can no longer join", s.Format, format))
		s.Format = format
	}
}

func (s *State) putMember(member Member, stamp Stamp) {
	action := "member.add"
	if old, known := s.Member(member.ID); known && old.Instance == member.Instance {
		action = "member.update"
	}
	s.Members = append(s.membersExcept(member.ID), member)
	slices.SortFunc(s.Members, func(a, b Member) int { return strings.Compare(a.ID, b.ID) })
	s.record(stamp, action, fmt.Sprintf("%s at %s, version %s", member.ID, member.HTTPAddress, member.Version))
}

func (s *State) removeMember(id string, stamp Stamp) {
	if _, known := s.Member(id); known {
		s.record(stamp, "member.remove", id)
	}
	s.Members = s.membersExcept(id)
}

func (s *State) membersExcept(id string) []Member {
	return slices.DeleteFunc(slices.Clone(s.Members), func(m Member) bool { return m.ID == id })
}

// restore replaces the registry with the backup's. The revision still goes up. Tokens that
// were created after the backup stay, since one of them may be the caller's.
func (s *State) restore(file []byte, reviveTokens bool, stamp Stamp) error {
	backup, err := ReadBackup(file)
	if err != nil {
		return err
	}
	restored, err := registry.Load(backup.Registry.Manifest(), max(s.Registry.Revision(), backup.Registry.Revision())+1)
	if err != nil {
		return err
	}
	missing, revoked, revived := s.Tokens.Restorable(backup.Tokens, stamp.At)
	if !reviveTokens {
		revived = nil
	}
	s.Tokens, err = s.Tokens.with(stamp.At, slices.Concat(missing, revoked, revived)...)
	if err != nil {
		return err
	}
	s.Registry = restored
	s.Chronicle = backup.Chronicle
	s.backlog = nil
	added := slices.DeleteFunc(missing, func(token *Token) bool { return !token.Live(stamp.At) })
	// The counts come first, since a long entry is cut short.
	s.record(stamp, "backup.restore", fmt.Sprintf("revision %d: the backup of %s; tokens: %d added, %d revoked, %d revived",
		restored.Revision(), backup.Taken.Format(time.RFC3339), len(added), len(revoked), len(revived))+
		listTokens("revived", revived)+listTokens("added", added)+listTokens("revoked", revoked))
	return nil
}

func listTokens(what string, tokens []*Token) string {
	if len(tokens) == 0 {
		return ""
	}
	var names []string
	for _, token := range tokens {
		names = append(names, fmt.Sprintf("%s (%s)", token.Name, token.Role))
	}
	return "; " + what + " " + strings.Join(names, ", ")
}
