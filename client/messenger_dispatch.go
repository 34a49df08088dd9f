package client

import (
	"github.com/shardwarden/shardwarden/api"
)

// A delivery is a message on its way to a handler, from the inbox or from this process.
// resolveRecipients is called at most once for it, and finish exactly once.
type delivery struct {
	*api.Delivery
	payload []byte
	decoded decoded

	// page is set for a delivery from the inbox.
	page *page
	// message is set for one from Flush. It is sent after all if its players leave first.
	message *api.Message
}

// decoded is a payload's value, and the receiver that decoded it. It is zero until then.
type decoded struct {
	receiver receiver
	value    any
}

func payloadOf(wire *api.Delivery) []byte {
	if text := wire.GetText() + wire.GetJson(); text != "" {
		return []byte(text)
	}
	return wire.GetPayload()
}

func (d *delivery) source() Source {
	return Source{d.GetOrigin(), Stay{d.GetSender(), d.GetConnection()}}
}

func (d *delivery) errorOf(fault Fault, cause error) *MessageError {
	return &MessageError{Fault: fault, RPCID: d.GetRpcId(), Type: d.GetType(), From: d.source(), Cause: cause}
}

// runDispatcher is the one goroutine that runs callbacks.
func (m *Messenger) runDispatcher() {
	for {
		select {
		case d := <-m.inbox.local:
			m.dispatchMessage(d)
		case p := <-m.inbox.unread:
			m.dispatchPage(p)
		case <-m.reading.Done():
			// The cluster keeps the inbox for the next run, but nothing keeps local messages.
			for range len(m.inbox.local) {
				if m.life.Err() == nil {
					m.dispatchMessage(<-m.inbox.local)
				}
			}
			return
		}
	}
}

func (m *Messenger) dispatchPage(p *page) {
	deliveries := p.deliveries
	p.deliveries = nil
	for _, wire := range deliveries {
		if m.life.Err() != nil || m.client.isSuperseded() {
			return
		}
		d := &delivery{Delivery: wire, payload: payloadOf(wire), page: p}
		if wire.GetKind() == "message" {
			m.dispatchMessage(d)
		} else {
			m.dispatchNotice(d)
		}
	}
	m.inbox.release(p)
}

func (m *Messenger) dispatchMessage(d *delivery) {
	err := m.decode(d)
	if err == nil {
		d.decoded.receiver.receive(d)
		return
	}
	// It is no error here if all its players have left: their next shard may have a handler.
	_, wanted := m.resolveRecipients(d)
	if wanted {
		m.fail(err)
	}
	m.finish(d)
}

// decode finds the delivery's receiver and decodes its payload, unless that has been done.
func (m *Messenger) decode(d *delivery) *MessageError {
	if d.decoded.receiver != nil {
		return nil
	}
	found, fault := m.handlers.find(d.GetRpcId(), d.GetType())
	if found == nil {
		return d.errorOf(fault, nil)
	}
	value, err := found.decode(d.payload)
	if err != nil {
		return d.errorOf(ErrBadPayload, err)
	}
	d.decoded = decoded{found, value}
	return nil
}

func (m *Messenger) dispatchNotice(d *delivery) {
	defer m.finish(d)
	notice := Notice{Kind: NoticeKind(d.GetKind()), Stay: d.source().Stay, Shard: d.GetOrigin(), Text: d.GetText()}
	if notice.Kind != NoticeMoved && notice.Kind != NoticeAbuse {
		return
	}
	first := m.outbox.tracker.markDelivered(d.GetId(), wholeShard)
	if !first {
		return
	}
	if notice.Kind == NoticeMoved {
		m.client.handleMoved(notice.Stay)
	}
	if m.config.OnNotice == nil {
		return
	}
	if err := catchPanic(func() { m.config.OnNotice(notice) }); err != nil {
		m.fail(d.errorOf(ErrPanic, err))
	}
}

// resolveRecipients returns the delivery's players who are here and have not had it yet, and
// sends it after those who have left. wanted is false if that leaves no recipient at all.
func (m *Messenger) resolveRecipients(d *delivery) (to []Stay, wanted bool) {
	fromInbox := d.page != nil // only those can be duplicates
	var gone []string
	for _, identity := range d.GetIdentities() {
		stay, here := m.client.session.find(identity)
		if fromInbox && m.outbox.tracker.wasDelivered(d.GetId(), identity) {
			m.duplicates.Add(1)
			continue
		}
		if !here {
			gone = append(gone, identity)
			continue
		}
		first := !fromInbox || m.outbox.tracker.markDelivered(d.GetId(), identity)
		if first {
			to = append(to, stay)
		}
	}
	if len(gone) > 0 && fromInbox {
		m.inbox.addHandBack(d, gone)
	} else if len(gone) > 0 {
		m.outbox.resend(d.message, gone)
	}

	if fromInbox && (d.GetAllPlayers() || d.GetForShard()) {
		first := m.outbox.tracker.markDelivered(d.GetId(), wholeShard)
		if !first {
			d.AllPlayers = false
			d.ForShard = false
			m.duplicates.Add(1)
		}
	}
	return to, len(to) > 0 || d.GetAllPlayers() || d.GetForShard()
}

// finish frees the room that a delivery takes, and lets it be acknowledged.
func (m *Messenger) finish(d *delivery) {
	if d.page != nil {
		m.inbox.release(d.page)
	} else {
		m.inbox.localQuota.release(len(d.payload))
	}
}
