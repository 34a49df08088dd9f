package bus_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const anyPort = "127.0.0.1:0"

var quiet = slog.New(slog.DiscardHandler)

func startServer(t *testing.T, routeListen string) *bus.Server {
	t.Helper()
	server, err := bus.StartServer(bus.ServerConfig{Listen: anyPort, RouteListen: routeListen, Logger: quiet})
	testkit.Must(t, err)
	t.Cleanup(server.Close)
	return server
}

func connect(t *testing.T, config bus.Config) *bus.Bus {
	t.Helper()
	config.Logger = quiet
	b, err := bus.Connect(config)
	testkit.Must(t, err)
	t.Cleanup(b.Close)
	return b
}

// plainClient is a shard with a NATS library of its own.
func plainClient(t *testing.T, server *bus.Server) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(server.Addr().String(), nats.Timeout(time.Minute))
	testkit.Must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func listen(t *testing.T, b *bus.Bus) <-chan bus.Event {
	t.Helper()
	heard := make(chan bus.Event, 1<<14)
	testkit.Must(t, b.Subscribe(func(event bus.Event) { heard <- event }))
	return heard
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-testkit.Context(t).Done():
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func awaitConnected(t *testing.T, b *bus.Bus, wanted bool) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if b.Connected() != wanted {
			return fmt.Errorf("connected is not %t", wanted)
		}
		return nil
	})
}

func TestAWakeUpForManyLongNamesFitsTheEmbeddedServer(t *testing.T) {
	t.Parallel()
	b := connect(t, bus.Config{Server: startServer(t, anyPort)})
	shards := make([]string, 300)
	for i := range shards {
		shards[i] = fmt.Sprintf("%03d", i) + strings.Repeat("<", 253) // JSON spends six bytes on each
	}
	woken := make(chan string, len(shards))
	testkit.Must(t, b.OnWake(func(_ string, some []string) {
		for _, shard := range some {
			woken <- shard
		}
	}))
	testkit.Must(t, b.Wake(strings.Repeat("<", 256), shards))
	for _, shard := range shards {
		if got := receive(t, woken); got != shard {
			t.Fatalf("woke %.3s in the place of %.3s", got, shard)
		}
	}
}

func TestEventsOnTheWire(t *testing.T) {
	t.Parallel()
	server := startServer(t, anyPort)
	b, shard := connect(t, bus.Config{Server: server, Prefix: "game.eu"}), plainClient(t, server)
	heard, wire := listen(t, b), make(chan *nats.Msg, 8)
	_, err := shard.ChanSubscribe(">", wire)
	testkit.Must(t, errors.Join(err, shard.Flush()))
	for body, event := range map[string]bus.Event{
		`{"connection":"","identity":"a.* \u0000玩家","node":"n1","shard":"eu","transfer":false}`: {
			Kind: bus.Disconnect, Node: "n1", Shard: "eu", Identity: "a.* \x00玩家",
		},
		`{"connection":"c","fresh_client":true,"from_shard":"eu","identity":"p1","mission":"m","node":"n1","shard":"us"}`: {
			Kind: bus.Move, Node: "n1", Shard: "us", Identity: "p1", Connection: "c", Mission: "m", FreshClient: true, FromShard: "eu",
		},
		`{"all":true,"cause":"request","cleared":3,"mission":"","node":"n1","shard":""}`: {
			Kind: bus.MissionFinish, Node: "n1", All: true, Cleared: 3, Cause: "request",
		},
	} {
		testkit.Must(t, b.Publish(event))
		if message := receive(t, wire); message.Subject != "game.eu.events."+string(event.Kind) || string(message.Data) != body {
			t.Errorf("%+v went out on %s as %s", event, message.Subject, message.Data)
		}
		if diff := cmp.Diff(event, receive(t, heard)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestUnreadableAndForeignEventsAreDropped(t *testing.T) {
	t.Parallel()
	server := startServer(t, anyPort)
	heard, shard := listen(t, connect(t, bus.Config{Server: server})), plainClient(t, server)
	for _, body := range []string{"", "{", "[]", `{"identity":1}`, `{"cleared":1e99}`, strings.Repeat("[", 60000)} {
		testkit.Must(t, shard.Publish("shardwarden.events.move", []byte(body)))
	}
	testkit.Must(t, shard.Publish("other.events.move", []byte(`{}`)))
	testkit.Must(t, shard.Publish("shardwarden.events.newer", []byte(`{"identity":"p1","newer":true}`)))
	if event := receive(t, heard); event != (bus.Event{Kind: "newer", Identity: "p1"}) {
		t.Errorf("heard %+v", event)
	}
}

func TestOneNodeHandlesEachRequest(t *testing.T) {
	t.Parallel()
	server := startServer(t, anyPort)
	var handled atomic.Int32
	var stops []func()
	for range 3 {
		stop, err := connect(t, bus.Config{Server: server}).Serve(bus.Disconnect, func(request []byte) []byte {
			handled.Add(1)
			return request
		})
		testkit.Must(t, err)
		stops = append(stops, stop)
	}
	shard := plainClient(t, server)
	for i := range 50 {
		testkit.Must(t, shard.Publish("shardwarden.requests.disconnect", nil))
		reply, err := shard.RequestWithContext(testkit.Context(t), "shardwarden.requests.disconnect", []byte(strconv.Itoa(i)))
		if err != nil || string(reply.Data) != strconv.Itoa(i) {
			t.Fatalf("request %d got %v, %v", i, reply, err)
		}
	}
	for _, stop := range stops {
		stop()
	}
	if handled.Load() != 100 {
		t.Errorf("100 requests were carried out %d times", handled.Load())
	}
}

func TestStopAnswersWhatWasReceived(t *testing.T) {
	t.Parallel()
	server := startServer(t, anyPort)
	b, shard := connect(t, bus.Config{Server: server}), plainClient(t, server)
	begun, proceed := make(chan struct{}), make(chan struct{})
	stop, err := b.Serve(bus.MissionFinish, func(request []byte) []byte {
		if string(request) == "probe" {
			return nil
		}
		close(begun)
		<-proceed
		return []byte("{}")
	})
	testkit.Must(t, err)
	replies := make(chan *nats.Msg, 1)
	_, err = shard.ChanSubscribe("reply", replies)
	testkit.Must(t, errors.Join(err, shard.PublishRequest("shardwarden.requests.mission_finish", "reply", nil)))
	receive(t, begun)
	var stopping sync.WaitGroup
	stopping.Go(func() {
		stop()
		b.Close()
	})
	// The request may finish only once stop has ended the subscription, or stop would
	// have nothing to wait for.
	testkit.Eventually(t, func() error {
		_, err := shard.RequestWithContext(testkit.Context(t), "shardwarden.requests.mission_finish", []byte("probe"))
		if !errors.Is(err, nats.ErrNoResponders) {
			return errors.New("the node still takes requests")
		}
		return nil
	})
	close(proceed)
	if reply := receive(t, replies); string(reply.Data) != "{}" {
		t.Errorf("the reply is %q", reply.Data)
	}
	stopping.Wait()
}

func TestReconnectResumesAllButWhatWasStopped(t *testing.T) {
	t.Parallel()
	server := startServer(t, anyPort)
	proxy := testkit.Proxy(t, server.Addr().String())
	b := connect(t, bus.Config{URL: proxy.Address()})
	heard, echo := listen(t, b), func(request []byte) []byte { return request }
	_, err := b.Serve(bus.Disconnect, echo)
	testkit.Must(t, err)
	stopFinishes, err := b.Serve(bus.MissionFinish, echo)
	testkit.Must(t, err)

	proxy.Set(rig.Fault{Refuse: true})
	awaitConnected(t, b, false)
	stopFinishes()
	testkit.Must(t, b.Publish(bus.Event{Kind: bus.Move, Identity: "buffered"}))
	proxy.Set(rig.Fault{})
	if event := receive(t, heard); event.Identity != "buffered" {
		t.Errorf("heard %+v", event)
	}
	shard := plainClient(t, server)
	_, err = shard.RequestWithContext(testkit.Context(t), "shardwarden.requests.disconnect", nil)
	testkit.Must(t, err)
	if _, err := shard.RequestWithContext(testkit.Context(t), "shardwarden.requests.mission_finish", nil); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("a stopped service gives %v", err)
	}
}

func TestAServerWithTokensRefusesABusWithAnotherPrefix(t *testing.T) {
	t.Parallel()
	server, err := bus.StartServer(bus.ServerConfig{
		Listen: anyPort, RouteListen: anyPort, Logger: quiet, Prefix: "game",
		Admit: func(string, net.Addr) (bus.Pass, error) { return bus.Pass{}, bus.ErrTryLater },
	})
	testkit.Must(t, err)
	t.Cleanup(server.Close)
	connect(t, bus.Config{Server: server, Prefix: "game"})
	if _, err := bus.Connect(bus.Config{Server: server}); err == nil || !strings.Contains(err.Error(), `only "game"`) {
		t.Errorf("another prefix gives %v", err)
	}
}

func TestBadPrefixIsRefused(t *testing.T) {
	t.Parallel()
	server := startServer(t, anyPort)
	for _, prefix := range []string{"a b", "a.*", ">", "a.", ".a", "a\r\nPUB"} {
		if _, err := bus.Connect(bus.Config{Server: server, Prefix: prefix}); err == nil || !strings.Contains(err.Error(), "prefix") {
			t.Errorf("%q gives %v", prefix, err)
		}
	}
}

func TestTakenPortIsAnError(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", anyPort)
	testkit.Must(t, err)
	defer func() { _ = taken.Close() }()
	address := taken.Addr().String()
	for _, config := range []bus.ServerConfig{{Listen: address, RouteListen: anyPort}, {Listen: anyPort, RouteListen: address}} {
		if _, err := bus.StartServer(config); err == nil || !strings.Contains(err.Error(), "in use") {
			t.Errorf("%+v gives %v", config, err)
		}
	}
}
