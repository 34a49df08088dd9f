package client_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

type line struct{ Text string }

var (
	invite  = client.RPC[line]{ID: 10}
	news    = client.RPC[line]{ID: 11}
	weather = client.RPC[line]{ID: 12}
	whisper = client.RPC[line]{ID: 13}
)

// A messengerShard is a client and its messenger, with all that the hooks and callbacks hear.
type messengerShard struct {
	*client.Client
	*client.Messenger
	t      *testing.T
	heard  chan string
	errors chan error
}

func newMessengerShard(t *testing.T, address, shard string) *messengerShard {
	t.Helper()
	return withMessenger(t, dial(t, client.Config{Servers: []string{address}, Shard: shard}))
}

func withMessenger(t *testing.T, shard *client.Client) *messengerShard {
	t.Helper()
	p := &messengerShard{Client: shard, t: t, heard: make(chan string, 8192), errors: make(chan error, 64)}
	apply(t, shard,
		registry.Definition{Name: "Invite", ID: invite.ID, Direction: registry.ServerToClient},
		registry.Definition{Name: "News", ID: news.ID, Direction: registry.ServerToAllClients},
		registry.Definition{Name: "Weather", ID: weather.ID, Direction: registry.ServerToServer},
		registry.Definition{Name: "Whisper", ID: whisper.ID, Direction: registry.ClientToServer, Relay: true, MinIntervalMS: 3_600_000})
	var err error
	p.Messenger, err = shard.NewMessenger(client.MessengerConfig{
		OnError:  func(err error) { p.errors <- err },
		OnNotice: func(n client.Notice) { p.heard <- fmt.Sprint(n.Stay.Identity, " ", n.Kind, " to ", n.Shard) },
	})
	testkit.Must(t, err)
	return p
}

func describe(r client.Request[line]) string {
	words := []string{r.Value.Text, "from", r.From.Shard + "/" + r.From.Stay.Identity}
	for _, stay := range r.To {
		words = append(words, stay.Identity)
	}
	for word, set := range map[string]bool{fmt.Sprint("all but ", r.Except): r.AllPlayers, "shard": r.ForShard, "handed back": r.Hops > 0} {
		if set {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

func (p *messengerShard) listen(rpcs ...client.RPC[line]) *messengerShard {
	for _, rpc := range rpcs {
		client.Handle(p.Messenger, rpc, func(r client.Request[line]) { p.heard <- describe(r) })
	}
	p.Start()
	return p
}

func (p *messengerShard) hears(lines ...string) {
	p.t.Helper()
	for _, want := range lines {
		if got := next(p.t, p.heard); got != want {
			p.t.Fatalf("heard %q, want %q", got, want)
		}
	}
}

func (p *messengerShard) fails(fault client.Fault, words string) {
	p.t.Helper()
	if err := next(p.t, p.errors); !errors.Is(err, fault) || !strings.Contains(err.Error(), words) {
		p.t.Fatalf("got %v, want %v with %q", err, fault, words)
	}
}

func sendAny[T any](p *messengerShard, rpc client.RPC[T], value T, to client.Targets, want string) {
	p.t.Helper()
	receipt, err := client.NewQueue(p.Messenger, rpc).Schedule(value, to)
	testkit.Must(p.t, err)
	p.Flush()
	if outcomes, err := receipt.Wait(testkit.Context(p.t)); err != nil || fmt.Sprint(outcomes) != want {
		p.t.Fatalf("got %v (%v), want %s", outcomes, err, want)
	}
}

func (p *messengerShard) send(rpc client.RPC[line], text string, to client.Targets, want string) {
	p.t.Helper()
	sendAny(p, rpc, line{text}, to, want)
}

func awaitLen(t *testing.T, requests *client.Requests[line], want int) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if requests.Len() != want {
			return fmt.Errorf("%d requests wait, not %d", requests.Len(), want)
		}
		return nil
	})
}

func TestLocalTargetsAreDeliveredInProcessAndTheRestRelayed(t *testing.T) {
	t.Parallel()
	running := testnode.Start(t, node.Config{})
	eu := newMessengerShard(t, running.Address(), "eu").listen(invite, news, weather)
	us := newMessengerShard(t, running.Address(), "us").listen(invite, news, weather)
	connect(t, eu.Client, "ann", client.Arrived)
	connect(t, us.Client, "bob", client.Arrived)
	connect(t, us.Client, "cy", client.Arrived)

	eu.send(invite, "party", client.To("bob", "ann", "cy", "ann", "di"), "[{ann eu queued} {bob us queued} {cy us queued} {di  offline}]")
	eu.send(news, "hello", client.Targets{Everyone: true, ExceptIdentities: []string{"cy"}}, "[{ eu queued} { us queued}]")
	eu.send(weather, "rain", client.Targets{Shards: []string{"us", "eu"}}, "[{ eu queued} { us queued}]")
	eu.hears("party from eu/ ann", "hello from eu/ all but [cy]", "rain from eu/ shard")
	us.hears("party from eu/ bob cy", "hello from eu/ all but [cy]", "rain from eu/ shard")
	if queued := testnode.Metric(t, running.Address(), "messages_total", `outcome="queued"`); queued != 4 {
		t.Errorf("%v targets went through the node, want the 4 on the other shard", queued)
	}

	running.Kill()
	_, err := client.NewQueue(eu.Messenger, invite).Schedule(line{"stuck"}, client.To("bob"))
	testkit.Must(t, err)
	eu.send(invite, "still", client.To("ann"), "[{ann eu queued}]")
	eu.hears("still from eu/ ann")
}

func TestScheduleRefusesMessagesThatBreakARuleOrALimit(t *testing.T) {
	t.Parallel()
	eu := newMessengerShard(t, startTestNode(t), "eu")
	invites := client.NewQueue(eu.Messenger, invite)
	for words, to := range map[string]client.Targets{
		"only server_to_all_clients": {Everyone: true}, "no target": {}, "UTF-8": client.To("\xff"), "ttl_ms": {Identities: []string{"a"}, TTL: -1},
	} {
		if _, err := invites.Schedule(line{}, to); !errors.Is(err, client.ErrRefused) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	if _, err := client.NewQueue(eu.Messenger, client.RPC[chan int]{ID: invite.ID}).Schedule(nil, client.To("a")); !errors.Is(err, client.ErrBadPayload) {
		t.Errorf("a channel as payload: %v", err)
	}
	if _, err := eu.NewMessenger(client.MessengerConfig{}); err == nil {
		t.Error("a second messenger was made")
	}

	eu.Start()
	receipt, err := client.NewQueue(eu.Messenger, client.RPC[line]{ID: 900}).Schedule(line{}, client.To("a"))
	testkit.Must(t, err)
	eu.Flush()
	if _, err := receipt.Wait(testkit.Context(t)); !errors.Is(err, client.ErrRefused) {
		t.Errorf("an unregistered id: %v", err)
	}
	eu.fails(client.ErrRefused, "id 900 has no definition")

	large := client.NewQueue(eu.Messenger, client.RPC[*wrapperspb.BytesValue]{ID: invite.ID, Codec: client.Protobuf{}})
	payload := wrapperspb.Bytes(make([]byte, 65000))
	count := 0
	for ; err == nil && count < 2000; count++ {
		_, err = large.Schedule(payload, client.To("a"))
	}
	if !errors.Is(err, client.ErrFull) || count < 1000 {
		t.Errorf("after %d large messages: %v", count, err)
	}
}

func TestAFaultStopsNoOtherMessage(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu, us := newMessengerShard(t, address, "eu").listen(), newMessengerShard(t, address, "us")
	connect(t, us.Client, "bob", client.Arrived)
	number := client.RPC[*wrapperspb.Int32Value]{ID: invite.ID, Codec: client.Protobuf{}}
	client.Handle(us.Messenger, number, func(r client.Request[*wrapperspb.Int32Value]) { us.heard <- fmt.Sprint(r.Value.GetValue()) })
	remove := client.Handle(us.Messenger, invite, func(client.Request[line]) { panic("boom") })
	us.listen(invite)

	const queued = "[{bob us queued}]"
	eu.send(news, "nobody listens", client.To("bob"), queued)
	sendAny(eu, client.RPC[bool]{ID: invite.ID}, true, client.To("bob"), queued)
	sendAny(eu, client.RPC[int]{ID: invite.ID, Type: "line"}, 7, client.To("bob"), queued)
	eu.send(invite, "second callback", client.To("bob"), queued)
	sendAny(eu, number, wrapperspb.Int32(42), client.To("bob"), queued)
	us.fails(client.ErrUnknownHandler, `message 11 of type "line" from shard "eu"`)
	us.fails(client.ErrUnknownType, `"bool"`)
	us.fails(client.ErrBadPayload, "cannot unmarshal number")
	us.fails(client.ErrPanic, "boom")
	us.hears("second callback from eu/ bob", "42")

	remove()
	testnode.Post(t, address, "/v1/messages/send", `{"shard": "dayz", "messages": [{"rpc_id": 10, "type": "line", "json": {"Text": "plain"}, "identities": ["bob"]}]}`).Want(t, http.StatusOK)
	us.hears("plain from dayz/ bob")
	if counts := us.Counts(); fmt.Sprint(counts.Faults) != "map[bad payload:1 callback panicked:1 unknown handler:1 unknown type:1]" || counts.Handled != 3 {
		t.Errorf("counts: %+v", counts)
	}
	testkit.Eventually(t, func() error {
		if failures := testnode.Metric(t, address, "payload_failures_total"); failures != 1 {
			return fmt.Errorf("%v payload failures were reported", failures)
		}
		return nil
	})
}

// countingCodec counts what it is asked.
type countingCodec struct {
	client.JSON
	asked chan string
}

func (c countingCodec) Marshal(value any) ([]byte, error) {
	c.asked <- "encode"
	return c.JSON.Marshal(value)
}

func (c countingCodec) Unmarshal(data []byte, into any) error {
	c.asked <- "decode"
	return c.JSON.Unmarshal(data, into)
}

func TestACallIsJudgedOnceAndThenDecodedAndRelayed(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	codec := countingCodec{asked: make(chan string, 16)}
	eu, us := newMessengerShard(t, address, "eu").listen(client.RPC[line]{ID: whisper.ID, Codec: codec}, client.RPC[line]{ID: ping}), newMessengerShard(t, address, "us")
	whispers := client.Collect(us.Messenger, whisper)
	us.Start()
	ann := connect(t, eu.Client, "ann", client.Arrived)
	connect(t, eu.Client, "al", client.Arrived)
	connect(t, us.Client, "bob", client.Arrived)

	const odd = `{ "Text" :"psst" }`
	in := &client.Incoming{Call: *callOf(whisper.ID, "ann"), Type: "line", Payload: []byte(odd), To: []string{"al", "bob", "away"}, ForShard: true}
	var receipts []*client.Receipt
	for _, want := range []registry.Reason{"", registry.RateLimited} {
		verdict, err := eu.Accept(t.Context(), in)
		testkit.Must(t, errors.Join(err, reasonIs(verdict, want)))
		receipts = append(receipts, in.Receipt)
	}
	eu.Flush()
	outcomes, err := receipts[0].Wait(t.Context())
	if err != nil || fmt.Sprint(outcomes) != "[{al eu queued} {bob us queued} {away  offline}]" || receipts[1] != nil {
		t.Errorf("the outcomes are %v (%v), and the refused call has %v", outcomes, err, receipts[1])
	}
	eu.hears("psst from eu/ann shard", "psst from eu/ann al")
	awaitLen(t, whispers, 1)
	for r := range whispers.Drain() {
		if describe(r) != "psst from eu/ann bob" || r.From.Stay != ann || string(r.Payload) != odd {
			t.Errorf("got %+v", r)
		}
	}
	if len(codec.asked) != 1 || <-codec.asked != "decode" {
		t.Error("the origin did more than decode the accepted call once")
	}

	in.Call = *callOf(whisper.ID, "al")
	in.Payload = []byte("{")
	if _, err := eu.Accept(t.Context(), in); !errors.Is(err, client.ErrBadPayload) {
		t.Errorf("a broken payload: %v", err)
	}
	eu.fails(client.ErrBadPayload, `player "al"`)
	in.Call = *callOf(ping, "al")
	in.Payload = nil
	_, _ = eu.Accept(t.Context(), in)
	eu.fails(client.ErrRefused, "relay: true")
}

func TestMessagesFollowAPlayerWhoLeavesBeforeTheDrain(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu, us, asia := newMessengerShard(t, address, "eu").listen(), newMessengerShard(t, address, "us"), newMessengerShard(t, address, "asia").listen(invite)
	invites := client.Collect(us.Messenger, invite)
	us.Start()
	bob := connect(t, us.Client, "bob", client.Arrived)
	connect(t, us.Client, "cy", client.Arrived)
	eu.send(invite, "far", client.To("bob", "cy"), "[{bob us queued} {cy us queued}]")
	awaitLen(t, invites, 1)
	us.send(invite, "near", client.To("bob"), "[{bob us queued}]")
	awaitLen(t, invites, 2)

	_, err := us.Transfer(t.Context(), bob)
	testkit.Must(t, err)
	if drained := slices.Collect(invites.Drain()); len(drained) != 1 || describe(drained[0]) != "far from eu/ cy" {
		t.Fatalf("drained %+v", drained)
	}
	connect(t, asia.Client, "bob", client.Moved)
	got := []string{next(t, asia.heard), next(t, asia.heard)}
	slices.Sort(got)
	if !slices.Equal(got, []string{"far from eu/ bob handed back", "near from us/ bob handed back"}) {
		t.Errorf("asia heard %q", got)
	}

	// The shard learns of a move that it had no part in.
	connect(t, asia.Client, "cy", client.Moved)
	us.hears("bob moved to asia", "cy moved to asia")
	us.send(invite, "gone", client.To("cy"), "[{cy asia queued}]")
}

func TestALocalMessageDoesNotOvertakeAHeldOne(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu, us := newMessengerShard(t, address, "eu"), newMessengerShard(t, address, "us")
	blocked, unblock := make(chan struct{}), make(chan struct{})
	client.Handle(eu.Messenger, weather, func(client.Request[line]) { close(blocked); <-unblock })
	eu.listen(invite).send(weather, "", client.Targets{Shards: []string{"eu"}}, "[{ eu queued}]")
	next(t, blocked)

	_, err := us.Transfer(t.Context(), connect(t, us.Client, "bob", client.Arrived))
	testkit.Must(t, err)
	eu.send(invite, "0", client.To("bob"), "[{bob  held}]")
	connect(t, eu.Client, "bob", client.Moved)
	for i := range 20 {
		eu.send(invite, fmt.Sprint(i+1), client.To("bob"), "[{bob eu queued}]")
	}
	close(unblock)
	for i := range 21 {
		eu.hears(fmt.Sprint(i, " from eu/ bob"))
	}
	sent := eu.Counts().Sent
	eu.send(invite, "local again", client.To("bob"), "[{bob eu queued}]")
	if eu.Counts().Sent != sent {
		t.Error("messages still go through the cluster")
	}
}

func TestTheNextRunGetsWhatWasNotHandled(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu, us := newMessengerShard(t, address, "eu").listen(), newMessengerShard(t, address, "us")
	unhandled := client.Collect(us.Messenger, news)
	us.listen(weather)
	to := client.Targets{Shards: []string{"us"}}
	eu.send(weather, "handled", to, "[{ us queued}]")
	us.hears("handled from eu/ shard")
	eu.send(news, "left", to, "[{ us queued}]")
	awaitLen(t, unhandled, 1)
	_, err := client.NewQueue(eu.Messenger, weather).Schedule(line{"unflushed"}, to)
	testkit.Must(t, errors.Join(err, us.Messenger.Close(t.Context()), eu.Messenger.Close(t.Context())))

	withMessenger(t, us.Client).listen(weather, news).hears("left from eu/ all but []", "unflushed from eu/ shard")
}

func TestManyGoroutinesKeepTheirOrderThroughAFailover(t *testing.T) {
	t.Parallel()
	const senders, each = 8, 400
	nodes := testkit.Cluster(t, 2, "--redis", testkit.Redis(t).URL(), "--store-timeout", "20s")
	addresses := []string{nodes[1].GRPCAddress(), nodes[0].GRPCAddress()}
	eu := withMessenger(t, dial(t, client.Config{GRPCServers: addresses, Shard: "eu"})).listen()
	us := withMessenger(t, dial(t, client.Config{GRPCServers: addresses, Shard: "us"})).listen(invite)
	connect(t, us.Client, "bob", client.Arrived)

	queue := client.NewQueue(eu.Messenger, invite)
	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			for i := range each {
				receipt, err := queue.Schedule(line{fmt.Sprint(sender, i)}, client.To("bob"))
				eu.Flush()
				if err == nil && i%10 == 0 {
					_, err = receipt.Wait(t.Context())
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	var counts [senders]int
	for heard := range senders * each {
		var sender, i int
		if _, err := fmt.Sscan(next(t, us.heard), &sender, &i); err != nil || i != counts[sender] {
			t.Fatalf("from sender %d came %d, not %d (%v)", sender, i, counts[sender], err)
		}
		counts[sender]++
		if heard == senders*each/4 {
			nodes[1].Kill()
		}
	}
	sending.Wait()
	eu.send(invite, "last", client.To("bob"), "[{bob us queued}]")
	us.hears("last from eu/ bob")
}

func TestDuplicatesAreDropped(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu, us, old := newMessengerShard(t, address, "eu").listen(), newMessengerShard(t, address, "us").listen(invite), newMessengerShard(t, address, "old")
	connect(t, old.Client, "bob", client.Arrived)
	eu.send(invite, "once", client.To("bob"), "[{bob old queued}]")
	connect(t, us.Client, "bob", client.Moved)

	// A shard that restarts hands back again what it had not acknowledged.
	one := fmt.Sprintf(`{"cursor": %q, "identities": ["bob"]}`, testnode.Post(t, address, "/v1/messages/receive", `{"shard": "old"}`).Field("deliveries.0.cursor"))
	for _, returns := range []string{one, one + "," + one} {
		testnode.Post(t, address, "/v1/messages/hand-back", `{"shard": "old", "returns": [`+returns+`]}`).Want(t, http.StatusOK, "outcomes.0", "queued")
	}
	eu.send(invite, "next", client.To("bob"), "[{bob us queued}]")
	us.hears("once from eu/ bob handed back", "next from eu/ bob")
	if duplicates := us.Counts().Duplicates; duplicates != 1 {
		t.Errorf("%d duplicates were counted", duplicates)
	}
}

func TestCloseLosesNoLocalMessageSilently(t *testing.T) {
	t.Parallel()
	eu := newMessengerShard(t, startTestNode(t), "eu")
	here, undrained := client.Targets{Shards: []string{"eu"}}, client.Collect(eu.Messenger, news)
	client.Handle(eu.Messenger, weather, func(client.Request[line]) {
		testkit.Eventually(t, func() error { // until Close has begun
			if _, err := eu.Accept(t.Context(), &client.Incoming{Call: *callOf(ping, "ann"), Type: "line"}); err == nil {
				return errors.New("still open")
			}
			return nil
		})
		_, _ = client.NewQueue(eu.Messenger, weather).Schedule(line{"last word"}, here)
	})
	eu.listen(client.RPC[line]{ID: ping}).send(news, "undrained", here, "[{ eu queued}]")
	eu.send(weather, "", here, "[{ eu queued}]")
	if err := eu.Messenger.Close(t.Context()); err == nil || !strings.Contains(err.Error(), "not been drained") || undrained.Len() != 1 {
		t.Errorf("Close said %v, with %d undrained", err, undrained.Len())
	}
	withMessenger(t, eu.Client).listen(weather).hears("last word from eu/ shard")
}
