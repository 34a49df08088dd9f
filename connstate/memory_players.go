package connstate

import (
	"context"

	"github.com/shardwarden/shardwarden/ratestore"
)

// onIdentity runs step under the lock, unless it has run under this receipt.
func onIdentity[R any](m *memory, receipt string, stay Stay, step func(*identity) (R, error)) (reply R, err error) {
	m.lock()
	defer m.mu.Unlock()
	if earlier, ok := m.receipts.get(m.now, receipt); ok {
		if reply, ok := earlier.(R); ok {
			return reply, nil
		}
	}
	p, err := m.load(ratestore.Subject(stay.Shard, stay.Identity))
	if err != nil {
		return reply, err
	}
	if reply, err = step(p); err == nil && receipt != "" {
		m.receipts.put(receipt, reply, m.now+receiptLife)
	}
	return reply, err
}

func (m *memory) hasEnded(p *identity, shard, connection string) bool {
	_, ended := m.ended.get(m.now, Stay{shard, p.subject, connection})
	return ended
}

func (m *memory) rememberEnded(p *identity, shard, connection string) {
	if connection != "" {
		m.ended.put(Stay{shard, p.subject, connection}, struct{}{}, m.now+rememberEnd)
	}
}

func (p *identity) connectOutcome(stay Stay) Outcome {
	switch {
	case p.phase == inTransit:
		return Moved
	case p.phase != connected:
		return Arrived
	case p.holder != stay.Shard:
		return Moved
	case stay.Connection != "" && stay.Connection == p.connection:
		return Unchanged
	default:
		return Reconnected
	}
}

func (p *identity) setMark(module, claimID string) {
	if p.marks == nil {
		p.marks = map[string]string{}
	}
	p.marks[module] = claimID
}

func (m *memory) connect(_ context.Context, receipt string, request Connect) (Arrival, error) {
	return onIdentity(m, receipt, request.Stay, func(p *identity) (Arrival, error) {
		arrival := Arrival{Outcome: p.connectOutcome(request.Stay)}
		displaces := arrival.Outcome == Moved || arrival.Outcome == Reconnected
		if m.hasEnded(p, request.Shard, request.Connection) || (request.Resume && displaces) {
			return Arrival{Outcome: Stale}, nil
		}
		var kept map[string]string
		if arrival.Outcome == Unchanged || (arrival.Outcome == Moved && !request.FreshClient) {
			kept = p.marks
		}
		for _, module := range request.Claim {
			if _, marked := kept[module]; !marked {
				arrival.Send = append(arrival.Send, module)
			}
		}
		if len(kept)+len(arrival.Send) > maxMarks {
			return Arrival{}, ErrTooManyMarks
		}
		p.marks = kept
		for _, module := range arrival.Send {
			p.setMark(module, "")
		}
		if arrival.Outcome == Moved {
			arrival.From, arrival.FromConnection = p.holder, p.connection
		}
		if arrival.Outcome != Unchanged {
			if p.phase == connected {
				m.rememberEnded(p, p.holder, p.connection)
			}
			m.handTo(p, request.Shard, connected)
			p.connection, p.mission = request.Connection, request.Mission
		}
		m.save(p)
		return arrival, nil
	})
}

func (m *memory) disconnect(_ context.Context, receipt string, request Disconnect) (Outcome, error) {
	return onIdentity(m, receipt, request.Stay, func(p *identity) (Outcome, error) {
		heldHere := (p.phase == held || p.phase == connected) && p.holder == request.Shard
		if !heldHere || (request.Connection != "" && request.Connection != p.connection) {
			m.rememberEnded(p, request.Shard, request.Connection)
			return Stale, nil
		}
		m.rememberEnded(p, request.Shard, p.connection)
		if !request.Transfer {
			m.clear(p)
			return Cleared, nil
		}
		m.leaveRoster(p)
		p.phase, p.deadline = inTransit, m.now+m.config.TransferWindow
		return InTransit, nil
	})
}

func (m *memory) mark(_ context.Context, receipt string, request Mark) (MarkResult, error) {
	if request.RequestID == "" {
		receipt = "" // nothing can repeat it
	}
	return onIdentity(m, receipt, request.Stay, func(p *identity) (MarkResult, error) {
		elsewhere := p.phase == connected &&
			(p.holder != request.Shard || (request.Connection != "" && request.Connection != p.connection))
		if elsewhere || m.hasEnded(p, request.Shard, request.Connection) {
			return MarkResult{Stale: true}, nil
		}
		action := request.Action
		claimID, marked := p.marks[request.Module]
		ours := request.ClaimID != "" && request.ClaimID == claimID
		switch {
		case !marked && (action == Claim || action == MarkSent):
			if len(p.marks) >= maxMarks {
				return MarkResult{}, ErrTooManyMarks
			}
			m.changedBy(p, request.Shard)
			p.setMark(request.Module, request.ClaimID)
		case marked && action == Release && (request.ClaimID == "" || ours):
			m.changedBy(p, request.Shard)
			delete(p.marks, request.Module)
		}
		if p.phase != vacant {
			m.save(p)
		}
		return MarkResult{Send: (action == ShouldSend && !marked) || (action == Claim && (!marked || ours))}, nil
	})
}
