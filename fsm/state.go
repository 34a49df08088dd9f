package fsm

import (
	"slices"
	"strings"

	"github.com/shardwarden/shardwarden/registry"
)

// State is the replicated state at one point of the log. It must not be modified.
type State struct {
	Registry *registry.Registry
	// Members is sorted by id.
	Members []Member
	// Index is that of the last log entry applied.
	Index uint64
	// Hash runs over every command applied; replicas at one Index agree on it.
	Hash string
	// Format is the newest among those commands, and so the least that a member
	// must be able to read.
	Format int

	history    history
	superseded chan struct{}
}

// Member is what the cluster knows about one node.
type Member struct {
	ID string `json:"id"`
	// Instance identifies the node's data folder, so that a wiped node is
	// recognised under its old id.
	Instance string `json:"instance"`
	Version  string `json:"version"`
	// Format is the newest that the node can read.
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

func (s *State) putMember(member Member) {
	s.removeMember(member.ID)
	s.Members = append(s.Members, member)
	slices.SortFunc(s.Members, func(a, b Member) int { return strings.Compare(a.ID, b.ID) })
}

func (s *State) removeMember(id string) {
	s.Members = slices.DeleteFunc(slices.Clone(s.Members), func(m Member) bool { return m.ID == id })
}

func (s *State) apply(command *Apply) ([]registry.Change, error) {
	next, changes, err := s.Registry.Apply(command.Manifest, registry.ApplyOptions{Replace: command.Replace})
	if err != nil {
		return nil, err
	}
	if next.Revision() != s.Registry.Revision() {
		s.history = s.history.with(newStep(s.Registry, next, command.Manifest, changes))
		s.Registry = next
	}
	return changes, nil
}

// restore takes the content back in time, but not the revision.
func (s *State) restore(file []byte) error {
	backup, err := ReadBackup(file)
	if err != nil {
		return err
	}
	restored, err := registry.Load(backup.Registry.Manifest(), max(s.Registry.Revision(), backup.Registry.Revision())+1)
	if err != nil {
		return err
	}
	s.Registry, s.history = restored, nil
	return nil
}
