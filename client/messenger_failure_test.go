package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func TestABatchWithTooManyTargetsIsSplitAndKeepsItsOrder(t *testing.T) {
	t.Parallel()
	const shards, messages = 65, 1024 // a node takes 65,536 targets in one request
	address := startTestNode(t)
	for i := range shards - 1 {
		testnode.Post(t, address, "/v1/shards/heartbeat", fmt.Sprintf(`{"shard": "s%d", "mission": "m"}`, i)).Want(t, http.StatusOK)
	}
	sizes := make(chan int, 16)
	noteSizes := onRequest(func(request *api.SendRequest, send func() error) error {
		sizes <- len(request.GetMessages())
		return send()
	})
	eu := withMessenger(t, dial(t, client.Config{Servers: []string{address}, DialOptions: noteSizes}))
	us := newMessengerShard(t, address, "us").listen(news)

	queue := client.NewQueue(eu.Messenger, news)
	for i := range messages {
		_, err := queue.Schedule(line{fmt.Sprint(i)}, client.Targets{Everyone: true, ExceptShards: []string{"eu"}})
		testkit.Must(t, err)
	}
	eu.Flush()
	eu.Start()
	for i := range messages {
		us.hears(fmt.Sprint(i, " from eu/ all but []"))
	}
	if got := []int{next(t, sizes), next(t, sizes), next(t, sizes)}; !slices.Equal(got, []int{messages, messages / 2, messages / 2}) {
		t.Errorf("the requests had %v messages", got)
	}
}

func TestAMessageWithoutAnAnswerIsUnconfirmed(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	proxy := testkit.Proxy(t, testnode.GRPCAddress(t, address))
	eu := withMessenger(t, dial(t, client.Config{GRPCServers: []string{proxy.Address()}})).listen()
	us := newMessengerShard(t, address, "us").listen(weather)
	proxy.Set(rig.Fault{HoldReplies: true})
	receipt, err := client.NewQueue(eu.Messenger, weather).Schedule(line{"rain"}, client.Targets{Shards: []string{"us"}})
	testkit.Must(t, err)
	eu.Flush()
	us.hears("rain from eu/ shard") // which is why it is not called refused

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := receipt.Wait(ended); !errors.Is(err, client.ErrUnconfirmed) || !errors.Is(err, context.Canceled) {
		t.Errorf("a caller who stops waiting got %v", err)
	}

	if err := eu.Messenger.Close(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("Close returned %v", err)
	}
	eu.fails(client.ErrUnconfirmed, "unavailable")
	<-receipt.Done()
	if _, err := receipt.Wait(t.Context()); !errors.Is(err, client.ErrUnconfirmed) {
		t.Errorf("after the messenger gave up: %v", err)
	}
}

// handBackWith has bob move from us to asia while a message for him waits on us. hook stands
// between us and the node, for each attempt to hand that message back.
func handBackWith(t *testing.T, hook func(*api.HandBackRequest, func() error) error, more ...grpc.DialOption) (us, asia *messengerShard) {
	t.Helper()
	address := startTestNode(t)
	us = withMessenger(t, dial(t, client.Config{Servers: []string{address}, Shard: "us", DialOptions: append(onRequest(hook), more...)}))
	asia = newMessengerShard(t, address, "asia").listen(invite)
	invites := client.Collect(us.Messenger, invite)
	us.Start()
	bob := connect(t, us.Client, "bob", client.Arrived)
	asia.send(invite, "party", client.To("bob"), "[{bob us queued}]")
	awaitLen(t, invites, 1)
	testkit.Must(t, errorOf(us.Transfer(t.Context(), bob)))
	connect(t, asia.Client, "bob", client.Moved)
	for request := range invites.Drain() {
		t.Fatalf("us got %+v", request)
	}
	return us, asia
}

func TestAFailedHandBackIsRepeated(t *testing.T) {
	t.Parallel()
	failures := []error{errDown, api.Errorf(api.CodePermissionDenied, "not yet")}
	var attempts atomic.Int32
	_, asia := handBackWith(t, func(_ *api.HandBackRequest, send func() error) error {
		attempt := int(attempts.Add(1))
		if attempt <= len(failures) {
			return failures[attempt-1]
		}
		return send()
	})
	asia.hears("party from asia/ bob handed back")
}

func TestAHandBackThatNoNodeWouldTakeIsReportedAndGivenUp(t *testing.T) {
	t.Parallel()
	us, _ := handBackWith(t, func(request *api.HandBackRequest, send func() error) error {
		request.Returns[0].Cursor = ""
		return send()
	})
	us.fails(client.ErrRefused, "cursor")
	testkit.Must(t, us.Messenger.Close(testkit.Context(t)))
}

// An acknowledgementWatcher notes whether a client has acknowledged anything in its inbox.
type acknowledgementWatcher struct {
	grpc.ClientStream
	acknowledged *atomic.Bool
}

func (w acknowledgementWatcher) SendMsg(message any) error {
	if request, ok := message.(*api.ReceiveStreamRequest); ok && request.GetCursor() != "" {
		w.acknowledged.Store(true)
	}
	return w.ClientStream.SendMsg(message)
}

func TestAMessageThatWasNotHandedBackStaysInTheInbox(t *testing.T) {
	t.Parallel()
	var repaired atomic.Bool
	var acknowledged atomic.Bool
	watchStreams := grpc.WithStreamInterceptor(func(
		ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption,
	) (grpc.ClientStream, error) {
		stream, err := open(ctx, desc, conn, method, options...)
		return acknowledgementWatcher{stream, &acknowledged}, err
	})
	attempted := make(chan struct{}, 1000)
	us, asia := handBackWith(t, func(_ *api.HandBackRequest, send func() error) error {
		if repaired.Load() {
			return send()
		}
		attempted <- struct{}{}
		return api.Errorf(api.CodePermissionDenied, "not yet")
	}, watchStreams)
	next(t, attempted)
	next(t, attempted) // by now, an acknowledgement would have left
	if acknowledged.Load() {
		t.Error("the only copy of the message was acknowledged")
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := us.Messenger.Close(ended); err == nil {
		t.Error("Close reported no error")
	}

	var successor *client.Messenger
	testkit.Eventually(t, func() (err error) { // once the first has shut down
		successor, err = us.NewMessenger(client.MessengerConfig{})
		return err
	})
	repaired.Store(true)
	successor.Start()
	asia.hears("party from asia/ bob handed back")
}
