package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"

	"github.com/shardwarden/shardwarden/cluster/internal/raftguard"
	"github.com/shardwarden/shardwarden/cluster/internal/wait"
)

const (
	pollInterval = 100 * time.Millisecond
	// aliveFor is long enough that one unanswered poll does not count as a failure.
	aliveFor = 2 * peerTimeout
)

// A voterPolicy decides which members vote, during one term of this node as leader. It
// gives the autopilot library the health of the members, and is its promoter.
type voterPolicy struct {
	autopilot.StablePromoter
	node *Node

	mu      sync.Mutex
	health  map[string]memberHealth
	polling map[string]bool // members that have not answered the last poll yet
}

// memberHealth is a member's latest report.
type memberHealth struct {
	report
	// readyAt is when the member last said that it was ready, or was first seen.
	readyAt time.Time
}

func (n *Node) runAutopilot(ctx context.Context) {
	policy := &voterPolicy{node: n, health: map[string]memberHealth{}, polling: map[string]bool{}}
	pilot := autopilot.New(autopilotRaft{n.raft.Load().Raft, policy, ctx}, policy,
		autopilot.WithPromoter(policy), autopilot.WithLogger(raftguard.NewLogger(n.log)),
		autopilot.WithUpdateInterval(pollInterval), autopilot.WithReconcileInterval(pollInterval))
	pilot.Start(ctx)
	var polls sync.WaitGroup
	for wait.Sleep(ctx, pollInterval) {
		policy.poll(ctx, &polls)
	}
	<-pilot.Stop()
	polls.Wait()
}

// poll asks the members for their reports, in the background. Asking them in
// FetchServerStats would give a distant member only half an interval to answer.
func (p *voterPolicy) poll(ctx context.Context, polls *sync.WaitGroup) {
	members := p.node.Members()
	p.mu.Lock()
	defer p.mu.Unlock()
	current := make(map[string]memberHealth, len(members)) // without those that have left
	for _, member := range members {
		health := p.health[member.ID]
		if health.Instance != member.Instance {
			health = memberHealth{report{Instance: member.Instance}, time.Now()}
		}
		current[member.ID] = health
		if !p.polling[member.ID] {
			p.polling[member.ID] = true
			polls.Go(func() { p.pollMember(ctx, member) })
		}
	}
	p.health = current
}

func (p *voterPolicy) pollMember(ctx context.Context, member Status) {
	answer := p.node.reportOf(ctx, member.Member)
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.polling, member.ID)
	if answer.Instance != member.Instance {
		return // no answer, or the node has been wiped
	}
	health := memberHealth{answer, p.health[member.ID].readyAt}
	if answer.Ready {
		health.readyAt = time.Now()
	}
	p.health[member.ID] = health
}

func (p *voterPolicy) healthOf(id raft.ServerID) memberHealth {
	p.mu.Lock()
	defer p.mu.Unlock()
	if health, ok := p.health[string(id)]; ok {
		return health
	}
	return memberHealth{readyAt: time.Now()}
}

func (p *voterPolicy) alive(id raft.ServerID) bool {
	health := p.healthOf(id)
	member, _ := p.node.State().Member(string(id))
	return health.Ready && health.Instance == member.Instance && time.Since(health.readyAt) < aliveFor
}

func (p *voterPolicy) AutopilotConfig() *autopilot.Config {
	return &autopilot.Config{LastContactThreshold: 2 * p.node.config.ElectionTimeout, MaxTrailingLogs: 256}
}

func (p *voterPolicy) KnownServers() map[raft.ServerID]*autopilot.Server {
	known := map[raft.ServerID]*autopilot.Server{}
	for _, server := range p.node.raft.Load().Servers() {
		status := autopilot.NodeFailed
		if p.alive(server.ID) {
			status = autopilot.NodeAlive
		}
		known[server.ID] = &autopilot.Server{
			ID: server.ID, Name: string(server.ID), Address: server.Address,
			NodeStatus: status, NodeType: autopilot.NodeVoter, IsLeader: string(server.ID) == p.node.self.ID,
		}
	}
	return known
}

func (p *voterPolicy) FetchServerStats(_ context.Context, servers map[raft.ServerID]*autopilot.Server) map[raft.ServerID]*autopilot.ServerStats {
	stats := map[raft.ServerID]*autopilot.ServerStats{}
	for id := range servers {
		health := p.healthOf(id)
		stats[id] = &autopilot.ServerStats{LastContact: health.LastContact, LastTerm: health.LastTerm, LastIndex: health.LastIndex}
	}
	return stats
}

func (*voterPolicy) NotifyState(*autopilot.State) {}

// RemoveFailedServer is never called. A dead node loses its vote, but only an
// operator removes it, so that it can always come back.
func (*voterPolicy) RemoveFailedServer(*autopilot.Server) {}

// CalculatePromotionsAndDemotions makes one change at a time.
func (p *voterPolicy) CalculatePromotionsAndDemotions(_ *autopilot.Config, state *autopilot.State) autopilot.RaftChanges {
	var spares, dead []raft.ServerID
	for id, server := range state.Servers {
		switch {
		case !server.HasVotingRights() && server.Health.Healthy:
			spares = append(spares, id)
		case server.State == autopilot.RaftVoter && time.Since(p.healthOf(id).readyAt) > p.node.config.ReplaceAfter:
			dead = append(dead, id)
		}
	}
	voters := len(state.Voters)
	switch {
	case len(spares) > 0 && voters < maxVoters:
		return autopilot.RaftChanges{Promotions: []raft.ServerID{slices.Min(spares)}}
	// With four voters, the dead one's replacement has already been promoted.
	case len(dead) > 0 && (len(spares) > 0 || voters == 4):
		return autopilot.RaftChanges{Demotions: []raft.ServerID{slices.Min(dead)}}
	default:
		return autopilot.RaftChanges{}
	}
}
