package messages

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func TestACursorAcknowledgesAndAfterReadsAhead(t *testing.T) {
	t.Parallel()
	onBothStores(t, node.Config{}, func(t *testing.T, a, b endpoint) {
		a.connect("eu-2", "bob")
		a.send(invite("1", "bob"), "bob@eu-2:queued")
		a.send(invite("2", "bob")+","+invite("3", "bob"), "bob@eu-2:queued; bob@eu-2:queued")
		page := b.Post("/v1/messages/receive", `{"shard": "eu-2", "limit": 2}`).Want(t, ok, "deliveries.1.text", "2", "deliveries.2", "absent")
		b.Post("/v1/messages/receive", `{"shard": "eu-2", "after": %q}`, page.Field("cursor")).Want(t, ok, "deliveries.0.text", "3")
		b.peek("eu-2", "1[bob] 2[bob] 3[bob]")
		a.Post("/v1/messages/receive", `{"shard": "eu-2", "cursor": %q}`, page.Field("deliveries.0.cursor")).Want(t, ok, "deliveries.0.text", "2")
		b.take("eu-2", "2[bob] 3[bob]")
	})
}

// wantPollToReceive starts a long poll, and expects it to receive a message that is sent while it
// waits. The message is only queued once the poll has made its shard present.
func wantPollToReceive(t *testing.T, sender, poller endpoint) {
	t.Helper()
	polled := make(chan testnode.Reply)
	go func() { polled <- poller.Try("/v1/messages/receive", `{"shard": "eu-2", "wait_ms": 8000}`) }()
	testkit.Eventually(t, func() error {
		reply := sender.Post("/v1/messages/send", `{"shard": "eu-1", "messages": [{"rpc_id": 3, "text": "rain", "shards": ["eu-2"]}]}`)
		if outcomes(t, reply) != "@eu-2:queued" {
			return errors.New(reply.Body)
		}
		return nil
	})
	(<-polled).Want(t, ok, "deliveries.0.text", "rain")
}

func TestAWakeUpGoesOverNATS(t *testing.T) {
	t.Parallel()
	started := testnode.Start(t, node.Config{})
	e := at(t, started.Address())
	e.Post("/v1/registry/apply", manifest)
	conn, err := nats.Connect(started.NATSAddress())
	testkit.Must(t, err)
	defer conn.Close()
	wakes, err := conn.SubscribeSync("shardwarden.wake")
	testkit.Must(t, errors.Join(err, conn.Flush()))
	wantPollToReceive(t, e, e)
	wake, err := wakes.NextMsgWithContext(testkit.Context(t))
	testkit.Must(t, err)
	if string(wake.Data) != `{"node":"n1","shards":["eu-2"]}` {
		t.Errorf("the wake-up is %s", wake.Data)
	}
}

func TestALostWakeUpOnlyDelays(t *testing.T) {
	t.Parallel()
	redis := redisconn.Config{URL: testkit.Redis(t).URL()}
	a := start(t, node.Config{Redis: redis})
	otherPrefix := testnode.Start(t, node.Config{ID: "n2", Redis: redis, Join: []string{a.Address}, NATSPrefix: "elsewhere"})
	wantPollToReceive(t, a, at(t, otherPrefix.Address()))
}

func TestAStreamPausesUntilItIsAcknowledged(t *testing.T) {
	t.Parallel()
	const window, more = 8192, 100
	e := start(t, node.Config{})
	stub := api.NewShardwardenClient(testnode.Dial(t, testnode.GRPCAddress(t, e.Address)))
	stream, err := stub.ReceiveStream(testkit.Context(t))
	testkit.Must(t, err)
	testkit.Must(t, stream.Send(&api.ReceiveStreamRequest{Shard: "eu-2"}))
	_, err = stream.Header()
	testkit.Must(t, err)

	var messages []*api.Message
	for i := range window + more {
		messages = append(messages, &api.Message{RpcId: 3, Text: strconv.Itoa(i), Shards: []string{"eu-2"}})
	}
	for batch := range slices.Chunk(messages, 3000) {
		_, err := stub.Send(t.Context(), &api.SendRequest{Shard: "eu-1", Messages: batch})
		testkit.Must(t, err)
	}
	count := 0
	cursor := ""
	readUntil := func(total int) {
		for count < total {
			page, err := stream.Recv()
			testkit.Must(t, err)
			for _, delivery := range page.GetDeliveries() {
				if delivery.GetText() != strconv.Itoa(count) {
					t.Fatalf("delivery %d is %v", count, delivery)
				}
				count++
			}
			cursor = page.GetCursor()
		}
	}
	readUntil(window)
	if given := testnode.Metric(t, e.Address, "messages_total", `outcome="delivered"`); given != window {
		t.Errorf("%v were sent before any was acknowledged", given)
	}
	testkit.Must(t, stream.Send(&api.ReceiveStreamRequest{Shard: "eu-2", Cursor: cursor}))
	readUntil(window + more)

	testkit.Must(t, errors.Join(stream.Send(&api.ReceiveStreamRequest{Shard: "eu-2", Cursor: cursor}), stream.CloseSend()))
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	e.peek("eu-2", "")
}
