package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"
)

const (
	pilotInterval = 100 * time.Millisecond
	// aliveFor outlasts one question that goes unanswered.
	aliveFor = 2 * peerTimeout
)

// A pilot decides, for one term of a leader, which members vote. It is
// autopilot's source of facts and its policy.
type pilot struct {
	autopilot.StablePromoter
	node *Node

	mu     sync.Mutex
	heard  map[string]heard
	asking map[string]bool
}

type heard struct {
	report
	// readyAt is when the member last said that it was ready, or was first seen.
	readyAt time.Time
}

func (n *Node) runAutopilot(ctx context.Context) {
	p := &pilot{node: n, heard: map[string]heard{}, asking: map[string]bool{}}
	driver := autopilot.New(pilotRaft{n.raft.Load(), p, ctx}, p,
		autopilot.WithPromoter(p), autopilot.WithLogger(newRaftLogger(n.log)),
		autopilot.WithUpdateInterval(pilotInterval), autopilot.WithReconcileInterval(pilotInterval))
	driver.Start(ctx)
	var questions sync.WaitGroup
	for pause(ctx, pilotInterval) {
		p.poll(ctx, &questions)
	}
	<-driver.Stop()
	questions.Wait()
}

// poll asks each member that is not still being asked. Autopilot's own fetch
// would allow a distant member only half an interval to answer.
func (p *pilot) poll(ctx context.Context, questions *sync.WaitGroup) {
	members := p.node.Members()
	p.mu.Lock()
	defer p.mu.Unlock()
	current := make(map[string]heard, len(members))
	for _, member := range members {
		if current[member.ID] = p.heard[member.ID]; current[member.ID].Instance != member.Instance {
			current[member.ID] = heard{report{Instance: member.Instance}, time.Now()}
		}
		if p.asking[member.ID] {
			continue
		}
		p.asking[member.ID] = true
		questions.Go(func() {
			answer := p.node.greeter(ctx)(member.Member)
			p.mu.Lock()
			defer p.mu.Unlock()
			if delete(p.asking, member.ID); answer.Instance != member.Instance {
				return
			}
			last := heard{answer, p.heard[member.ID].readyAt}
			if answer.Ready {
				last.readyAt = time.Now()
			}
			p.heard[member.ID] = last
		})
	}
	p.heard = current
}

func (p *pilot) lastHeard(id raft.ServerID) heard {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last, ok := p.heard[string(id)]; ok {
		return last
	}
	return heard{readyAt: time.Now()}
}

func (p *pilot) fit(id raft.ServerID) bool {
	last := p.lastHeard(id)
	member, _ := p.node.State().Member(string(id))
	return last.Ready && last.Instance == member.Instance && time.Since(last.readyAt) < aliveFor
}

func (p *pilot) AutopilotConfig() *autopilot.Config {
	return &autopilot.Config{LastContactThreshold: 2 * p.node.config.ElectionTimeout, MaxTrailingLogs: 256}
}

func (p *pilot) KnownServers() map[raft.ServerID]*autopilot.Server {
	known := map[raft.ServerID]*autopilot.Server{}
	for _, server := range p.node.servers() {
		status := autopilot.NodeFailed
		if p.fit(server.ID) {
			status = autopilot.NodeAlive
		}
		known[server.ID] = &autopilot.Server{
			ID: server.ID, Name: string(server.ID), Address: server.Address,
			NodeStatus: status, NodeType: autopilot.NodeVoter, IsLeader: string(server.ID) == p.node.self.ID,
		}
	}
	return known
}

func (p *pilot) FetchServerStats(_ context.Context, servers map[raft.ServerID]*autopilot.Server) map[raft.ServerID]*autopilot.ServerStats {
	stats := map[raft.ServerID]*autopilot.ServerStats{}
	for id := range servers {
		last := p.lastHeard(id)
		stats[id] = &autopilot.ServerStats{LastContact: last.LastContact, LastTerm: last.LastTerm, LastIndex: last.LastIndex}
	}
	return stats
}

func (*pilot) NotifyState(*autopilot.State) {}

// RemoveFailedServer is never called: a dead node loses its vote, but only an
// operator removes it, so that it can always come back.
func (*pilot) RemoveFailedServer(*autopilot.Server) {}

// CalculatePromotionsAndDemotions makes one change at a time.
func (p *pilot) CalculatePromotionsAndDemotions(_ *autopilot.Config, state *autopilot.State) autopilot.RaftChanges {
	var spares, dead []raft.ServerID
	for id, server := range state.Servers {
		switch {
		case !server.HasVotingRights() && server.Health.Healthy:
			spares = append(spares, id)
		case server.State == autopilot.RaftVoter && time.Since(p.lastHeard(id).readyAt) > p.node.config.ReplaceAfter:
			dead = append(dead, id)
		}
	}
	voters := len(state.Voters)
	switch {
	case len(spares) > 0 && voters < maxVoters:
		return autopilot.RaftChanges{Promotions: []raft.ServerID{slices.Min(spares)}}
	// Four voters are three and one that has already stepped in.
	case len(dead) > 0 && (len(spares) > 0 || voters == 4):
		return autopilot.RaftChanges{Demotions: []raft.ServerID{slices.Min(dead)}}
	default:
		return autopilot.RaftChanges{}
	}
}
