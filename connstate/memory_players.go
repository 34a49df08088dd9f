package connstate

import (
	"context"

	"github.com/shardwarden/shardwarden/ratestore"
)

// onIdentity runs step under the lock, unless there is a receipt with this name.
func onIdentity[R any](m *memory, receipt string, stay Stay, step func(*identity) (R, error)) (reply R, err error) {
	m.lock()
	defer m.mu.Unlock()
	p, err := m.load(ratestore.Subject(stay.Shard, stay.Identity))
	if err != nil {
		return reply, err
	}
	reply, _, err = once(m, receipt, func() (R, error) { return step(p) })
	return reply, err
}

// once runs step unless there is a receipt with this name. An empty name keeps none.
func once[R any](m *memory, receipt string, step func() (R, error)) (reply R, repeated bool, err error) {
	if earlier, ok := m.receipts.Get(m.now, receipt); ok {
		if reply, ok := earlier.(R); ok {
			return reply, true, nil
		}
	}
	reply, err = step()
	if err == nil && receipt != "" {
		m.receipts.Put(receipt, reply, m.now+receiptTTL)
	}
	return reply, false, err
}

func (m *memory) hasEnded(p *identity, shard, connection string) bool {
	_, ended := m.ended.Get(m.now, Stay{shard, p.subject, connection})
	return ended
}

func (m *memory) rememberEnded(p *identity, shard, connection string) {
	if connection != "" {
		m.ended.Put(Stay{shard, p.subject, connection}, struct{}{}, m.now+endedTTL)
	}
}

func (p *identity) setMark(module, claimID string) {
	if p.marks == nil {
		p.marks = map[string]string{}
	}
	p.marks[module] = claimID
}

func (m *memory) disconnect(_ context.Context, receipt string, request Disconnect) (Outcome, error) {
	return onIdentity(m, receipt, request.Stay, func(p *identity) (Outcome, error) {
		stays := m.loadStays(p)
		heldHere := (p.phase == held || p.phase == connected) && p.holder == request.Shard
		if !heldHere || (request.Connection != "" && request.Connection != p.connection) {
			m.rememberEnded(p, request.Shard, request.Connection)
			if stays.find(request.Shard, request.Connection).owes() {
				m.handOver(stays, request)
			}
			return Stale, nil
		}

		m.rememberEnded(p, request.Shard, p.connection)
		if request.Transfer && p.local {
			stays.mergeCarried(m.now, request.Shard, p.connection, *request.Carried)
		}
		stays.forget(request.Shard, p.connection)
		m.saveStays(stays)
		if !request.Transfer {
			m.logOut(p)
			return Cleared, nil
		}
		m.leaveRoster(p)
		p.phase = inTransit
		p.deadline = m.now + m.config.TransferWindow
		p.late = false
		return InTransit, nil
	})
}

// handOver takes the intervals of a displaced local stay.
func (m *memory) handOver(stays *stayList, request Disconnect) {
	stays.mergeCarried(m.now, request.Shard, request.Connection, *request.Carried)
	stays.forget(request.Shard, request.Connection)
	stays.p.awaiting = stays.p.awaiting && len(stays.owing()) > 0
	m.save(stays.p)
	m.saveStays(stays)
}

func (m *memory) writeOpened(_ context.Context, stay Stay, opened Carried) error {
	_, err := onIdentity(m, "", stay, func(p *identity) (struct{}, error) {
		stays := m.loadStays(p)
		if stays.find(stay.Shard, stay.Connection).owes() || (p.local && p.isCurrent(stay.Shard, stay.Connection)) {
			stays.mergeCarried(m.now, stay.Shard, stay.Connection, opened)
			m.save(p)
		}
		return struct{}{}, nil
	})
	return err
}

func (m *memory) takeBack(_ context.Context, attempt *ratestore.Attempt) error {
	_, err := onIdentity(m, "", Stay{Shard: attempt.Shard, Identity: attempt.Identity}, func(p *identity) (struct{}, error) {
		p.intervals.TakeBack(m.now, attempt)
		return struct{}{}, nil
	})
	return err
}

func (m *memory) mark(_ context.Context, receipt string, request Mark) (MarkResult, error) {
	if request.RequestID == "" || request.Action == ShouldSend {
		receipt = "" // it cannot be repeated, or a repeat should get a fresh answer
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
