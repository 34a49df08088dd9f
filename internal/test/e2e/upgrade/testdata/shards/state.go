package main

import (
	"fmt"
	"log"
	"time"

	"github.com/shardwarden/shardwarden/client"
)

const (
	residentCount = 20
	absentee      = "absentee"
	sleeper       = "sleeper"
)

// Residents are players whose state is stored once, by released nodes, and must last.
type residents struct {
	shard *client.Client
	stays []client.Stay
}

func connectResidents(shard *client.Client) *residents {
	r := &residents{shard: shard}
	for i := range residentCount {
		player := fmt.Sprint("resident-", i)
		r.stays = append(r.stays, connect(shard, player, client.Arrived))
		accepted(shard, useID, player)
		accepted(shard, burstID, player)
		accepted(shard, burstID, player)
	}

	stay := connect(shard, absentee, client.Arrived)
	accepted(shard, rewardID, absentee)
	_, err := shard.Disconnect(ctx, stay)
	must(err)
	return r
}

func (r *residents) verify() {
	for _, stay := range r.stays {
		limited(r.shard, useID, stay.Identity)
		send, err := r.shard.ShouldSend(ctx, stay, module)
		must(err)
		equal(stay.Identity+": the mark is gone", send, false)
		arrival, err := r.shard.Connect(ctx, stay.Identity, client.ConnectOptions{Connection: stay.Connection})
		must(err)
		equal(stay.Identity+": a connect of the same stay", arrival.Outcome, client.Unchanged)
	}
	limited(r.shard, rewardID, absentee)
}

// useUpBursts wants exactly the third call of each burst to be left.
func (r *residents) useUpBursts() {
	for _, stay := range r.stays {
		accepted(r.shard, burstID, stay.Identity)
		limited(r.shard, burstID, stay.Identity)
	}
}

var letterRPC = client.RPC[int]{ID: mailID, Type: "Letter"}

// Mail is numbered messages for a player whose shard reads its inbox only at the end.
type mail struct {
	outbox, inbox *client.Messenger
	queue         *client.Queue[int]
	sent          int
}

func newMail(from, to *client.Client) *mail {
	outbox, err := from.NewMessenger(client.MessengerConfig{OnError: must})
	must(err)
	outbox.Start()
	inbox, err := to.NewMessenger(client.MessengerConfig{OnError: must})
	must(err)
	connect(to, sleeper, client.Arrived)
	return &mail{outbox: outbox, inbox: inbox, queue: client.NewQueue(outbox, letterRPC)}
}

func (m *mail) send() {
	receipt, err := m.queue.Schedule(m.sent, client.Targets{Identities: []string{sleeper}, TTL: lifetime})
	must(err)
	m.outbox.Flush()
	outcomes, err := receipt.Wait(ctx)
	must(err)
	equal("a message", outcomes[0].Outcome, client.Queued)
	m.sent++
}

// receiveAll wants every message once, and in order.
func (m *mail) receiveAll() {
	letters := make(chan int)
	client.Handle(m.inbox, letterRPC, func(request client.Request[int]) { letters <- request.Value })
	m.inbox.Start()
	for want := range m.sent {
		select {
		case got := <-letters:
			equal("the next message", got, want)
		case <-time.After(30 * time.Second):
			log.Fatalf("message %d of %d is lost", want, m.sent)
		}
	}
	log.Printf("%d queued messages arrived", m.sent)
}
