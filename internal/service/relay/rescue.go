package relay

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/store/expiring"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
)

const (
	tendEvery = time.Second
	// rescueFor ends a round of rescues before the store lists their inboxes to another node.
	rescueFor     = 1500 * time.Millisecond
	rescuesAtOnce = 4
	rescuePage    = 1024
	// copiedPerPage bounds the copies of one page. The rest stays for the next search.
	copiedPerPage = 32 << 20
	// lateAfterFinish is how long after a finish a repeated send can still post by its old plan.
	lateAfterFinish = time.Minute
	// pausePerPage spaces the searches of an inbox in which messages had to stay.
	pausePerPage = time.Second
	rememberFor  = 10 * time.Minute
)

// An ending says which stays on a shard may have ended without the shard knowing. Nobody will
// hand their messages back.
type ending struct {
	// lastFinish ended those that had begun by then.
	lastFinish time.Duration
	// absent is set for a shard that is no longer present, and goes for all its stays. It is all
	// that is known of a dead shard that sent no heartbeats.
	absent bool
}

func (e ending) covers(stay time.Duration) bool {
	return stay != rescued && (e.absent || stay <= e.lastFinish)
}

// A search is how far this node has got in one inbox. It only saves work.
type search struct {
	ending
	// Nothing up to settled is left to rescue. The search goes on after at.
	settled, at inbox.Cursor
	// pages counts those read since a message had to stay.
	pages       int
	pausedUntil time.Duration
}

type rescues struct {
	clock func() time.Duration

	mu       sync.Mutex
	searches expiring.Map[string, search]
}

func (r *rescues) init() {
	r.clock = expiring.NewClock()
	r.searches.Limit = maxRemembered
}

// load returns the search of a shard's inbox, which starts over if the ending has changed.
func (r *rescues) load(shard string, end ending) search {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, _ := r.searches.Get(r.clock(), shard)
	if s.ending != end {
		return search{ending: end}
	}
	return s
}

func (r *rescues) store(shard string, s search) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.searches.Put(shard, s, r.clock()+rememberFor)
}

// Tend frees expired messages. It also rescues the messages that wait in a dead shard's inbox:
// it hands them back in that shard's place.
func (r *Relay) Tend(ctx context.Context) error {
	found, tendErr := r.Inboxes.Tend(ctx)
	if found.Expired > 0 {
		r.CountDropped(OutcomeExpired, found.Expired)
	}
	shards := found.Stalled
	if len(shards) == 0 {
		return tendErr
	}
	present, err := r.Inboxes.Present(ctx, shards...)
	if err != nil {
		return errors.Join(tendErr, err)
	}
	slices.Sort(present)
	// If the time does not do for all, the same ones must not always come last.
	rand.Shuffle(len(shards), func(i, j int) { shards[i], shards[j] = shards[j], shards[i] }) //nolint:gosec // no secret
	deadline := time.Now().Add(rescueFor)
	var group errgroup.Group
	group.SetLimit(rescuesAtOnce)
	for i, shard := range shards {
		if i >= rescuesAtOnce && time.Now().After(deadline) {
			break
		}
		_, isPresent := slices.BinarySearch(present, shard)
		group.Go(func() error { return r.rescue(ctx, shard, !isPresent, deadline) })
	}
	return errors.Join(tendErr, group.Wait())
}

// rescue searches one inbox to its end, or for at least a page if the deadline comes first.
func (r *Relay) rescue(ctx context.Context, shard string, absent bool, deadline time.Time) error {
	lastFinish, err := r.Players.LastFinish(ctx, shard)
	if err != nil || (lastFinish == 0 && !absent) {
		return err
	}
	s := r.rescues.load(shard, ending{lastFinish, absent})
	defer func() { r.rescues.store(shard, s) }()
	for r.rescues.clock() >= s.pausedUntil && !s.isPast(s.settled) {
		page, err := r.Inboxes.Read(ctx, inbox.OfShard(shard), inbox.Cursor{}, s.at, rescuePage)
		if err != nil {
			return err
		}
		staying, err := r.rescueMessages(ctx, shard, s.ending, page.Messages)
		if err != nil {
			return err
		}
		s.advance(page.Messages, staying)
		if !page.More || s.isPast(s.at) {
			s.startOver(r.rescues.clock())
			break
		}
		if time.Now().After(deadline) {
			break
		}
	}
	return nil
}

// isPast reports whether all messages from that cursor on are for the shard's next run.
func (s *search) isPast(cursor inbox.Cursor) bool {
	return !s.absent && cursor.Posted() > s.lastFinish+lateAfterFinish
}

// advance moves past a page. staying is the index of its first message that had to stay, or its length.
func (s *search) advance(messages []inbox.Message, staying int) {
	if s.pages == 0 && staying > 0 {
		s.settled = messages[staying-1].Cursor
	}
	if s.pages > 0 || staying < len(messages) {
		s.pages++
	}
	if len(messages) > 0 {
		s.at = messages[len(messages)-1].Cursor
	}
}

// startOver goes back to the first message that had to stay, if one did.
func (s *search) startOver(now time.Duration) {
	s.pausedUntil = now + time.Duration(max(s.pages-1, 0))*pausePerPage
	s.at = s.settled
	s.pages = 0
}

// An orphan is one player's part of a message, for a stay that may have ended with its shard.
type orphan struct {
	// message is its index in the page, and place the player's index in the message.
	message, place int
	target         *api.TargetOutcome
}

// rescueMessages moves a page's orphans to the boxes of their players, and only then takes them out
// of the inbox. An orphan stays while its player is on that shard, or their box is full. staying is
// the index of the first such message, or else their number.
func (r *Relay) rescueMessages(ctx context.Context, shard string, end ending, messages []inbox.Message) (staying int, _ error) {
	envelopes, orphans := findOrphans(messages, end)
	locations, err := r.locateOrphans(ctx, orphans)
	if err != nil {
		return 0, err
	}
	moves := &returner{dropped: drops{}}
	// The hand-back that the shard would have sent names the batches, so a repeat copies nothing twice.
	request := &api.HandBackRequest{Shard: shard}
	for _, o := range orphans {
		at := locations[o.target.GetIdentity()]
		isStillThere := at.Holder == shard && !at.InTransit
		if isStillThere || moves.bytes > copiedPerPage {
			continue
		}
		e := envelopes[o.message]
		moves.add(e, e.stays[o.place], messages[o.message].TTL, o.target)
		request.Returns = append(request.Returns, &api.Return{Cursor: messages[o.message].Cursor.String(), Identities: []string{o.target.GetIdentity()}})
	}
	if err := r.dispatch(ctx, inbox.Moved, "r"+NameOf(request), moves.outbox); err != nil {
		return 0, err
	}

	staying = len(messages)
	var changed []int
	counts := map[string]int{}
	for _, o := range orphans {
		outcome := o.target.GetOutcome()
		if outcome == "" || outcome == OutcomeFull {
			staying = min(staying, o.message)
			continue
		}
		counts[outcome]++
		envelopes[o.message].stays[o.place] = rescued
		changed = append(changed, o.message)
	}
	var changes []inbox.Message
	for _, i := range slices.Compact(changed) {
		changes = append(changes, inbox.Message{Cursor: messages[i].Cursor, Body: remainderOf(envelopes[i])})
	}
	if err := r.Inboxes.Revise(ctx, inbox.OfShard(shard), changes); err != nil {
		return 0, err
	}
	r.countAll("rescue", counts)
	r.countDrops(moves.dropped)
	return staying, nil
}

// findOrphans leaves expired and damaged messages to the store, which counts them when it frees them.
func findOrphans(messages []inbox.Message, end ending) (envelopes []envelope, orphans []orphan) {
	envelopes = make([]envelope, len(messages))
	for i, message := range messages {
		e, err := decodeEnvelope(message.Body)
		if err != nil || message.TTL == 0 {
			continue
		}
		envelopes[i] = e
		for place, identity := range e.addressees() {
			if end.covers(e.stays[place]) {
				orphans = append(orphans, orphan{i, place, &api.TargetOutcome{Identity: identity}})
			}
		}
	}
	return envelopes, orphans
}

func (r *Relay) locateOrphans(ctx context.Context, orphans []orphan) (map[string]connstate.Location, error) {
	identities := make([]string, len(orphans))
	for i, o := range orphans {
		identities[i] = o.target.GetIdentity()
	}
	slices.Sort(identities)
	identities = slices.Compact(identities)
	found, err := r.Players.Locate(ctx, identities...)
	locations := make(map[string]connstate.Location, len(found))
	for i, at := range found {
		locations[identities[i]] = at
	}
	return locations, err
}

// remainderOf returns what must stay of a message in the inbox, which may be nothing.
func remainderOf(e envelope) []byte {
	hasPlayers := slices.ContainsFunc(e.stays, func(stay time.Duration) bool { return stay != rescued })
	if !hasPlayers && !e.isForWholeShard() {
		return nil
	}
	return e.encode()
}
