package chaos

import (
	"context"
	"errors"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

const (
	// mailPerPlayer is how many messages wait for each player of a lost shard.
	mailPerPlayer = 4
	// abandonedTTL makes mail expire about when the cluster finds its shard gone.
	abandonedTTL = shardTimeout + time.Second
	// An expired message should be counted after countingTime, and must be after countingLimit.
	countingTime  = 4 * time.Second
	countingLimit = 25 * time.Second

	expiredMetric = `shardwarden_messages_dropped_total{cause="expired`
)

// loseShard starts a shard that reads some of its mail, acknowledges none, and is never
// heard from again. Of its three players, one joins another shard at once, one after the
// shard has timed out, and one never. The run does not end until all three are dealt with.
func loseShard(ctx context.Context, f *activeFault) error {
	w := f.workload
	lost := w.newHTTPShard("lost", 3)
	f.describe("%s", lost.name)
	beat := &api.HeartbeatRequest{Shard: lost.name, Mission: httpMission}
	if err := w.postUntilAnswered(ctx, "/v1/shards/heartbeat", beat, &api.HeartbeatResponse{}); err != nil {
		return err
	}
	connectErr := lost.connectAll(ctx)
	early, earlyErr := w.strandMail(ctx, lost.players[0], 0)
	late, lateErr := w.strandMail(ctx, lost.players[1], 0)
	read := &api.ReceiveRequest{Shard: lost.name, Mission: httpMission, Limit: mailPerPlayer / 2, AsText: true}
	readErr := w.postUntilAnswered(ctx, "/v1/messages/receive", read, &api.ReceiveResponse{})
	abandoned, abandonedErr := w.strandMail(ctx, lost.players[2], abandonedTTL)
	if err := errors.Join(connectErr, earlyErr, lateErr, readErr, abandonedErr); err != nil {
		return err
	}
	w.work.Go(func() { lost.rejoin(w.life, early, late) })
	w.work.Go(func() { lost.awaitCount(w.life, abandoned) })
	return nil
}

// strandMail sends messages to a player, and returns them with their outcomes.
func (w *workload) strandMail(ctx context.Context, identity string, ttl time.Duration) (sent []history.Sent, _ error) {
	start := w.now()
	var messages []*api.Message
	for number := range mailPerPlayer {
		message := messageTo(identity, number)
		message.TtlMs = int32(ttl.Milliseconds()) //nolint:gosec // a few seconds
		messages = append(messages, message)
	}
	outcomes, err := w.sendOverHTTP(ctx, messages)
	for number, outcome := range outcomes {
		id := history.MessageID{From: httpSender, To: identity, Number: number}
		sent = append(sent, history.Sent{Span: w.since(start), MessageID: id, Outcome: outcome})
	}
	return sent, err
}

// rejoin connects the first player elsewhere, and the second once the shard has timed out.
// Their mail is then judged with all other messages.
func (s *httpShard) rejoin(ctx context.Context, early, late []history.Sent) {
	ctx, cancel := context.WithTimeout(ctx, timeoutLimit)
	defer cancel()
	join := func(identity string) {
		shard := pick(s.clients)
		_ = rig.Until(ctx, func() error { // fails only with ctx
			_, err := shard.Connect(ctx, identity, client.ConnectOptions{})
			return err
		})
	}
	join(s.players[0])
	for sleep(ctx, gaugePoll) {
		player, err := s.findPlayer(ctx, s.players[1])
		if err == nil && player.GetState() == "offline" {
			break
		}
	}
	join(s.players[1])
	for _, sent := range append(early, late...) {
		sent.Stranded = s.now()
		record(s.recorder, &s.history.Sent, sent)
	}
}

// awaitCount waits until the nodes have counted the mail of a player who never came back.
func (s *httpShard) awaitCount(ctx context.Context, mail []history.Sent) {
	givenUp := history.GivenUp{Span: mail[0].Span, Shard: s.name, Expires: mail[0].Start + abandonedTTL}
	for _, sent := range mail {
		if sent.Acknowledged() {
			givenUp.Messages++
		}
	}
	expired := s.newClusterCounter(expiredMetric)
	before := expired.read(ctx)
	due := mail[0].End + abandonedTTL
	sleep(ctx, due-s.now())
	for sleep(ctx, 2*gaugePoll) {
		givenUp.Counted = int(expired.read(ctx) - before)
		givenUp.End = s.now()
		s.mu.Lock()
		explained := s.history.MayBeUncounted(&givenUp)
		s.mu.Unlock()
		late := s.now() - due
		if givenUp.Counted >= givenUp.Messages || late > countingLimit || (explained && late > countingTime) {
			record(s.recorder, &s.history.GivenUp, givenUp)
			return
		}
	}
}

// A clusterCounter adds up a counter over the nodes, each of which starts again from zero
// when it restarts.
type clusterCounter struct {
	nodes  []*node
	metric string
	last   map[*node]int64
	total  int64
}

func (e *environment) newClusterCounter(metric string) *clusterCounter {
	return &clusterCounter{nodes: e.nodes, metric: metric, last: map[*node]int64{}}
}

// read returns the total of all that it has seen. A node that does not answer is read next time.
func (c *clusterCounter) read(ctx context.Context) int64 {
	for _, n := range c.nodes {
		if n.down() {
			continue
		}
		value, err := n.sumOfMetric(ctx, c.metric)
		if err != nil {
			continue
		}
		if value < c.last[n] {
			c.last[n] = 0
		}
		c.total += value - c.last[n]
		c.last[n] = value
	}
	return c.total
}
