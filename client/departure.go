package client

import (
	"context"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/intervals"
)

const (
	// departureLife is how long a disconnect is repeated.
	departureLife = 10 * time.Minute
	maxDepartures = maxStays
)

// A departure is the disconnect of a local stay, which hands its intervals over.
type departure struct {
	client    *Client
	stay      Stay
	transfer  bool
	table     intervals.Table
	lastLift  int64
	requestID string

	// sending is false while it is held for a reconnect. The session's lock guards it.
	sending bool
	expires time.Time

	done chan struct{}
	// These are set before done is closed.
	outcome Outcome
	err     error
}

// endStay is for the game's own end of a stay. It returns nil if that had ended before.
func (c *Client) endStay(p *Player, transfer bool) *departure {
	s := &c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recalled[p.identity] == p {
		delete(s.recalled, p.identity)
	}
	if s.joined[p.identity] != p {
		return nil
	}
	return c.depart(p, transfer)
}

// depart ends a joined stay and sends its disconnect. It needs the session's lock.
func (c *Client) depart(p *Player, transfer bool) *departure {
	d, _ := c.stopDeciding(p, transfer)
	d.send()
	return d
}

// stopDeciding ends a joined stay, and returns its disconnect unsent. No call is
// accepted once the table has moved there. It needs the session's lock.
func (c *Client) stopDeciding(p *Player, transfer bool) (_ *departure, wasConfirmed bool) {
	delete(c.session.joined, p.identity)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.setPhase(ended)
	d := c.newDeparture(p.stay(), transfer)
	d.table = p.table
	d.lastLift = p.lastLift
	p.table = intervals.Table{}
	if p.joining != nil && p.joining.replaces != nil {
		// The store may know only the earlier stay, so a logout must end that one too.
		p.joining.replaces.sendAs(transfer)
	}
	p.joining = nil
	return d, p.confirmed
}

// newDeparture needs the session's lock.
func (c *Client) newDeparture(stay Stay, transfer bool) *departure {
	s := &c.session
	d := &departure{client: c, stay: stay, transfer: transfer, requestID: c.newID(), done: make(chan struct{})}
	if s.departureCount >= maxDepartures {
		d.sending = true
		d.err = api.Errorf(api.CodeUnavailable, "%d disconnects are waiting already", s.departureCount)
		close(d.done)
		return d
	}
	s.departures[stay.Identity] = append(s.departures[stay.Identity], d)
	s.departureCount++
	return d
}

// send queues the disconnect unless that has been done. It needs the session's lock.
func (d *departure) send() {
	d.sendAs(d.transfer)
}

func (d *departure) sendAs(transfer bool) {
	if d.sending {
		return
	}
	d.sending = true
	d.transfer = transfer
	d.expires = time.Now().Add(departureLife)
	d.client.batcher.add(d)
}

func (d *departure) addTo(b *batch) {
	if time.Now().After(d.expires) {
		d.finish("", api.Errorf(api.CodeUnavailable, "no node answered the disconnect for %v", departureLife))
		return
	}
	request := &api.DisconnectRequest{
		Identity: d.stay.Identity, Connection: d.stay.Connection, Transfer: d.transfer, RequestId: d.requestID,
		Intervals: d.client.wireIntervals(&d.table), LastLift: d.lastLift,
	}
	b.request.Disconnects = append(b.request.Disconnects, request)
	b.disconnects = append(b.disconnects, d)
	b.countBytes(request)
}

func (d *departure) failed(err *api.Error) (again bool) {
	if isMalformed(err) {
		d.finish("", err)
		return false
	}
	return true
}

// finish forgets the disconnect, and lets the player's next connect go.
func (d *departure) finish(outcome Outcome, err error) {
	s := &d.client.session
	identity := d.stay.Identity
	s.mu.Lock()
	defer s.mu.Unlock()
	s.departureCount--
	s.departures[identity] = slices.DeleteFunc(s.departures[identity], func(other *departure) bool { return other == d })
	if len(s.departures[identity]) == 0 {
		delete(s.departures, identity)
	}
	if next := s.joined[identity]; next != nil {
		next.unpark()
	}
	d.outcome = outcome
	d.err = err
	close(d.done)
}

func (d *departure) await(ctx context.Context) (Outcome, error) {
	select {
	case <-d.done:
		return d.outcome, d.err
	case <-d.client.life.Done():
		return "", errClosed()
	case <-ctx.Done():
		return "", api.Errorf(api.CodeUnavailable, "the disconnect of %q has not been answered yet; the client keeps trying", d.stay.Identity)
	}
}

func (s *session) departuresOf(identity string) []*departure {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.departures[identity])
}

func awaitDepartures(ctx context.Context, departures []*departure) error {
	for _, d := range departures {
		if _, err := d.await(ctx); err != nil {
			return err
		}
	}
	return nil
}
