package services

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service/messaging"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func sendNotice(t *testing.T, node *testNode, message *api.Message) *api.SendResult {
	t.Helper()
	message.Identities = []string{"p1"}
	reply, err := node.Messaging.Send(t.Context(), &api.SendRequest{Shard: "us", Messages: []*api.Message{message}})
	testkit.Must(t, err)
	return reply.GetResults()[0]
}

func startWithPlayer(t *testing.T) *testNode {
	t.Helper()
	node := startNode(t)
	_, err := node.Players.Connect(t.Context(), &api.ConnectRequest{Shard: "eu", Identity: "p1"})
	testkit.Must(t, err)
	return node
}

func TestMessageIsReceivedUntilItIsAcknowledged(t *testing.T) {
	t.Parallel()
	node := startWithPlayer(t)
	sendNotice(t, node, &api.Message{RpcId: noticeID, Json: `{"a":1}`})
	var cursor string
	for range 2 {
		reply, err := node.Messaging.Receive(t.Context(), &api.ReceiveRequest{Shard: "eu", AsText: true})
		testkit.Must(t, err)
		if got := reply.GetDeliveries(); len(got) != 1 || got[0].GetText() != `{"a":1}` || got[0].GetJson() != "" {
			t.Fatalf("got %v", got)
		}
		cursor = reply.GetCursor()
	}
	reply, err := node.Messaging.Receive(t.Context(), &api.ReceiveRequest{Shard: "eu", Cursor: cursor})
	if err != nil || len(reply.GetDeliveries()) != 0 {
		t.Errorf("after the acknowledgement: %v, %v", reply, err)
	}
}

// The two nodes share their stores but no NATS, so every wake-up between them is lost.
func TestReaderMakesUpForALostWakeUp(t *testing.T) {
	t.Parallel()
	var shared Config
	sender := startNode(t, func(c *Config) { shared = *c })
	reader := startNode(t, func(c *Config) { c.Store, c.Inboxes = shared.Store, shared.Inboxes })
	_, err := sender.Players.Connect(t.Context(), &api.ConnectRequest{Shard: "eu", Identity: "p1"})
	testkit.Must(t, err)
	acknowledged := make(chan string)
	err = reader.Messaging.ReceiveStream(testkit.Context(t), &api.ReceiveStreamRequest{Shard: "eu"}, messaging.InboxStream{
		Acknowledged: acknowledged,
		Started: func() error {
			sendNotice(t, sender, &api.Message{RpcId: noticeID})
			return nil
		},
		Send: func(*api.ReceiveStreamResponse) error {
			close(acknowledged)
			return nil
		},
	})
	testkit.Must(t, err)
}

func TestNodeRescuesMessagesAndCountsTheExpired(t *testing.T) {
	t.Parallel()
	var ahead atomic.Int64
	node := startNode(t, func(c *Config) {
		c.Inboxes = inbox.NewMemory(inbox.Config{Clock: func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }})
	})
	_, err := node.Players.Connect(t.Context(), &api.ConnectRequest{Shard: "dead", Identity: "p1"})
	testkit.Must(t, err)
	sendNotice(t, node, &api.Message{RpcId: noticeID, Text: "lasting"})
	sendNotice(t, node, &api.Message{RpcId: noticeID, Text: "brief", TtlMs: 1000})
	_, err = node.Players.FinishMission(t.Context(), &api.FinishMissionRequest{Shard: "dead"})
	testkit.Must(t, err)
	ahead.Store(int64(10 * time.Second))
	_, err = node.Players.Connect(t.Context(), &api.ConnectRequest{Shard: "eu", Identity: "p1"})
	testkit.Must(t, err)
	testkit.Eventually(t, func() error {
		reply, err := node.Messaging.Receive(t.Context(), &api.ReceiveRequest{Shard: "eu", WaitMs: 5000})
		if got := reply.GetDeliveries(); len(got) != 1 || got[0].GetText() != "lasting" {
			return fmt.Errorf("got %v (%w)", got, err)
		}
		return nil
	})
	node.wantMetrics(t, `messages_dropped_total{cause="expired"} 1`, `messages_dropped_total{cause="offline"} 0`)
}

func TestMessageWithoutADefinitionIsRefused(t *testing.T) {
	t.Parallel()
	if result := sendNotice(t, startWithPlayer(t), &api.Message{RpcId: 7}); result.GetReason() != "unregistered" {
		t.Errorf("got %v", result)
	}
}

func TestSupersededRunGetsNoMessages(t *testing.T) {
	t.Parallel()
	node := startWithPlayer(t)
	for _, mission := range []string{"old", "new"} {
		_, err := node.Players.Heartbeat(t.Context(), &api.HeartbeatRequest{Shard: "eu", Mission: mission})
		testkit.Must(t, err)
	}
	_, err := node.Messaging.Receive(t.Context(), &api.ReceiveRequest{Shard: "eu", Mission: "old"})
	wantCode(t, err, api.CodeSuperseded)
}

func TestStreamStoresItsLastAcknowledgement(t *testing.T) {
	t.Parallel()
	node := startWithPlayer(t)
	acknowledged := make(chan string, 1)
	var received []*api.Delivery
	err := node.Messaging.ReceiveStream(testkit.Context(t), &api.ReceiveStreamRequest{Shard: "eu"}, messaging.InboxStream{
		Acknowledged: acknowledged,
		Started: func() error {
			sendNotice(t, node, &api.Message{RpcId: noticeID, Text: "hello"})
			return nil
		},
		Send: func(page *api.ReceiveStreamResponse) error {
			received = page.GetDeliveries()
			acknowledged <- page.GetCursor()
			close(acknowledged)
			return nil
		},
	})
	testkit.Must(t, err)
	if len(received) != 1 || received[0].GetText() != "hello" {
		t.Errorf("the stream sent %v", received)
	}
	reply, err := node.Messaging.Receive(t.Context(), &api.ReceiveRequest{Shard: "eu"})
	if err != nil || len(reply.GetDeliveries()) != 0 {
		t.Errorf("after the stream: %v, %v", reply, err)
	}
}
