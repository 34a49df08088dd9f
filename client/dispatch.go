package client

import (
	"github.com/shardwarden/shardwarden/api"
)

// An arrival is a delivery on its way to a handler, from the inbox or from this
// process. It is claimed at most once, and finished exactly once.
type arrival struct {
	*api.Delivery
	payload []byte

	// page is set for one from the inbox, and the rest for a local one.
	page *page
	// message is what to send after all, if its players leave first.
	message *api.Message
	// receiver has decoded value already.
	receiver receiver
	value    any
}

func payloadOf(delivery *api.Delivery) []byte {
	if text := delivery.GetText() + delivery.GetJson(); text != "" {
		return []byte(text)
	}
	return delivery.GetPayload()
}

func (a *arrival) source() Source {
	return Source{a.GetOrigin(), Stay{a.GetSender(), a.GetConnection()}}
}

func (a *arrival) errorOf(fault Fault, cause error) *MessageError {
	return &MessageError{Fault: fault, RPCID: a.GetRpcId(), Type: a.GetType(), From: a.source(), Cause: cause}
}

// dispatch is the one goroutine that runs callbacks.
func (m *Messenger) dispatch() {
	for {
		select {
		case a := <-m.inbox.local:
			m.serve(a)
		case p := <-m.inbox.unread:
			m.servePage(p)
		case <-m.reading.Done():
			// The inbox keeps its messages for the next run. Nothing keeps these.
			for range len(m.inbox.local) {
				if m.life.Err() == nil {
					m.serve(<-m.inbox.local)
				}
			}
			return
		}
	}
}

func (m *Messenger) servePage(p *page) {
	deliveries := p.deliveries
	p.deliveries = nil
	for _, delivery := range deliveries {
		if m.life.Err() != nil || m.client.isSuperseded() {
			return
		}
		if a := (&arrival{Delivery: delivery, payload: payloadOf(delivery), page: p}); delivery.GetKind() == "message" {
			m.serve(a)
		} else {
			m.notice(a)
		}
	}
	m.inbox.release(p)
}

func (m *Messenger) serve(a *arrival) {
	if a.receiver == nil {
		if err := m.decode(a); err != nil {
			if _, wanted := m.claim(a); wanted {
				_ = m.fail(err)
			}
			m.finish(a)
			return
		}
	}
	a.receiver.receive(a, a.value)
}

func (m *Messenger) decode(a *arrival) *MessageError {
	found, fault := m.handlers.find(a.GetRpcId(), a.GetType())
	if found == nil {
		return a.errorOf(fault, nil)
	}
	value, err := found.decode(a.payload)
	if err != nil {
		return a.errorOf(ErrBadPayload, err)
	}
	a.receiver, a.value = found, value
	return nil
}

func (m *Messenger) notice(a *arrival) {
	defer m.finish(a)
	notice := Notice{Kind: NoticeKind(a.GetKind()), Stay: a.source().Stay, Shard: a.GetOrigin(), Text: a.GetText()}
	if (notice.Kind != NoticeMoved && notice.Kind != NoticeAbuse) || !m.outbox.firstSight(a.Delivery, "") {
		return
	}
	if notice.Kind == NoticeMoved {
		m.client.movedAway(notice.Stay)
	}
	if m.config.OnNotice != nil {
		if err := guarded(func() error { m.config.OnNotice(notice); return nil }); err != nil {
			_ = m.fail(a.errorOf(ErrPanic, err))
		}
	}
}

// claim returns the arrival's players who are here and have not had it yet, and
// sends it after those who have left. It is not wanted if that leaves nobody.
func (m *Messenger) claim(a *arrival) (to []Stay, wanted bool) {
	var gone []string
	for _, identity := range a.GetIdentities() {
		stay, here := m.client.session.find(identity)
		switch {
		case a.page != nil && m.outbox.hasSeen(a.Delivery, identity):
			m.duplicates.Add(1)
		case !here:
			gone = append(gone, identity)
		case a.page == nil || m.outbox.firstSight(a.Delivery, identity):
			to = append(to, stay)
		}
	}
	if len(gone) > 0 && a.page != nil {
		m.inbox.handBack(a, gone)
	} else if len(gone) > 0 {
		m.outbox.resend(a.message, gone)
	}
	if (a.GetAllPlayers() || a.GetForShard()) && a.page != nil && !m.outbox.firstSight(a.Delivery, "") {
		a.AllPlayers, a.ForShard = false, false
		m.duplicates.Add(1)
	}
	return to, len(to) > 0 || a.GetAllPlayers() || a.GetForShard()
}

func (m *Messenger) finish(a *arrival) {
	if a.page != nil {
		m.inbox.release(a.page)
	} else {
		m.inbox.localLoad.free(len(a.payload))
	}
}
