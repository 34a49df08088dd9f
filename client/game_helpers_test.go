package client_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

// fire has a short interval, which is never written behind. The store decides the intervals of
// reward and spin.
const fire, reward, spin = 20, 21, 22

var errDown = status.Error(codes.Unavailable, "the network is down")

// A batchHook stands between a client and the network. send passes the batch on.
type batchHook func(request *api.PlayerBatchRequest, send func() error) error

// A game is a client whose clock stands still, with the notices that it has pumped.
type game struct {
	*client.Client
	t       *testing.T
	clock   atomic.Int64
	hook    atomic.Pointer[batchHook]
	onReply atomic.Pointer[func(*api.ConnectResponse)]
	notices []client.Notice
}

func newGame(t *testing.T, address, shard string) *game {
	t.Helper()
	return newGameWith(t, client.Config{Servers: []string{address}, Shard: shard})
}

func newGameWith(t *testing.T, settings client.Config) *game {
	t.Helper()
	g := &game{t: t}
	settings.Clock = func() time.Duration { return time.Duration(g.clock.Load()) }
	settings.OnNotice = func(notice client.Notice) { g.notices = append(g.notices, notice) }
	settings.DialOptions = append(settings.DialOptions, grpc.WithChainUnaryInterceptor(g.intercept))
	g.Client = dial(t, settings)
	apply(t, g.Client,
		registry.Definition{Name: "Fire", ID: fire, Direction: registry.ClientToServer, MinIntervalMS: 2000},
		registry.Definition{Name: "Reward", ID: reward, Direction: registry.ClientToServer, MinIntervalMS: 86_400_000, SurvivesDisconnect: true},
		registry.Definition{Name: "Spin", ID: spin, Direction: registry.ClientToServer, MinIntervalMS: 3_600_000, Burst: 10, Authority: registry.AuthorityCluster})
	t.Cleanup(func() { g.onBatch(nil) })
	return g
}

func (g *game) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	send := func() error { return invoke(ctx, method, request, reply, conn, options...) }
	defer g.showConnectReplies(reply)
	batch, isBatch := request.(*api.PlayerBatchRequest)
	if hook := g.hook.Load(); isBatch && hook != nil && *hook != nil {
		return (*hook)(batch, send)
	}
	return send()
}

func (g *game) onConnectReply(see func(*api.ConnectResponse)) { g.onReply.Store(&see) }

func (g *game) showConnectReplies(reply any) {
	see := g.onReply.Load()
	if see == nil {
		return
	}
	switch reply := reply.(type) {
	case *api.ConnectResponse:
		(*see)(reply)
	case *api.PlayerBatchResponse:
		for _, connect := range reply.GetConnects() {
			(*see)(connect)
		}
	}
}

func (g *game) onBatch(hook batchHook) { g.hook.Store(&hook) }

func (g *game) advance(d time.Duration) { g.clock.Add(int64(d)) }

// A holdPoint says whether to hold a batch before the node has seen it, or after.
type holdPoint bool

const beforeNode, afterNode holdPoint = true, false

// hold stops the first batch that matches. held closes when that has come. release returns once
// the node has answered it.
func (g *game) hold(point holdPoint, matches func(*api.PlayerBatchRequest) bool) (held chan struct{}, release func()) {
	held, released, answered := make(chan struct{}), make(chan struct{}), make(chan struct{})
	var taken atomic.Bool
	release = sync.OnceFunc(func() {
		close(released)
		if taken.Load() {
			<-answered
		}
	})
	g.t.Cleanup(release)
	g.onBatch(func(request *api.PlayerBatchRequest, send func() error) error {
		if !matches(request) || taken.Swap(true) {
			return send()
		}
		defer close(answered)
		var err error
		if point == afterNode {
			err = send()
		}
		close(held)
		<-released
		if point == beforeNode {
			err = send()
		}
		return err
	})
	return held, release
}

func hasConnect(request *api.PlayerBatchRequest) bool    { return len(request.GetConnects()) > 0 }
func hasDisconnect(request *api.PlayerBatchRequest) bool { return len(request.GetDisconnects()) > 0 }
func hasWrite(request *api.PlayerBatchRequest) bool      { return len(request.GetOpened()) > 0 }

// join returns a player whose connect has been answered.
func (g *game) join(identity string) *client.Player {
	g.t.Helper()
	player := g.Join(identity, client.ConnectOptions{})
	arrived(g.t, player)
	return player
}

func arrived(t *testing.T, player *client.Player) (arrival client.Arrival) {
	t.Helper()
	<-player.Ready()
	testkit.Eventually(t, func() (err error) {
		arrival, err = player.Arrival()
		return err
	})
	return arrival
}

func (g *game) awaitNotice(kind client.NoticeKind) (found client.Notice) {
	g.t.Helper()
	testkit.Eventually(g.t, func() error {
		g.Pump()
		if len(g.notices) == 0 {
			return fmt.Errorf("no notice of kind %s", kind)
		}
		return nil
	})
	found = g.notices[0]
	g.notices = g.notices[1:]
	if found.Kind != kind {
		g.t.Fatalf("got %+v, want a notice of kind %s", found, kind)
	}
	return found
}

func callAt(id int32, player *client.Player, target string) *registry.Call {
	call := callOf(id, player.Stay().Identity)
	call.Target.ID = target
	return call
}

func try(t *testing.T, player *client.Player, id int32, wanted registry.Reason) client.Verdict {
	t.Helper()
	verdict, decided := player.TryCheck(callAt(id, player, ""))
	if !decided {
		t.Fatalf("RPC %d was not decided", id)
	}
	testkit.Must(t, reasonIs(verdict, wanted))
	return verdict
}

// awaitDegraded calls with new targets until one is accepted as wanted.
func awaitDegraded(t *testing.T, player *client.Player, wanted bool) {
	t.Helper()
	testkit.Eventually(t, func() error {
		verdict, _ := player.TryCheck(callAt(fire, player, fmt.Sprint(time.Now().UnixNano())))
		if !verdict.Accepted || verdict.Degraded != wanted {
			return fmt.Errorf("got %v, degraded %v", verdict, verdict.Degraded)
		}
		return nil
	})
}

// awaitStored waits until a field of the player, as operators see it, has that value.
func awaitStored(t *testing.T, address, identity, field, wanted string) {
	t.Helper()
	testkit.Eventually(t, func() error {
		reply := testnode.Get(t, address, "/v1/players/get?player="+identity)
		if got := reply.Field("players.0." + field); got != wanted {
			return fmt.Errorf("%s is %s, want %s: %s", field, got, wanted, reply.Body)
		}
		return nil
	})
}

func lift(t *testing.T, address, identity string, id int32) {
	t.Helper()
	testnode.Post(t, address, "/v1/players/clear", fmt.Sprintf(`{"identity": %q, "rpc": "%d"}`, identity, id)).Want(t, http.StatusOK)
}

// awaitAccepted repeats a call until it is accepted.
func awaitAccepted(t *testing.T, shard *client.Client, call *registry.Call) {
	t.Helper()
	testkit.Eventually(t, func() error { return reasonIs(shard.Check(t.Context(), call), "") })
}

func failEveryBatch(*api.PlayerBatchRequest, func() error) error { return errDown }
