package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

// behindProxy gives settings the proxy as their only server.
func behindProxy(t *testing.T, address string, settings client.Config) (*game, *rig.Proxy) {
	t.Helper()
	proxy := testkit.Proxy(t, testnode.GRPCAddress(t, address))
	settings.GRPCServers = []string{proxy.Address()}
	return newGameWith(t, settings), proxy
}

func nodeOnRedis(t *testing.T, server *rig.Redis) (address string) {
	t.Helper()
	return testnode.Start(t, node.Config{Redis: redisconn.Config{URL: server.URL()}, Store: connstate.Config{Timeout: 500 * time.Millisecond}}).Address()
}

func TestAnOutageDegradesVerdictsAndStopsNobody(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu, proxy := behindProxy(t, address, client.Config{})
	resident, traveller := eu.join("resident"), eu.join("traveller")
	try(t, traveller, fire, "")
	proxy.Set(rig.Fault{Refuse: true})
	traveller.Transfer()
	traveller = eu.Join("traveller", client.ConnectOptions{})
	newcomer := eu.Join("newcomer", client.ConnectOptions{})

	<-newcomer.Ready()
	if _, err := newcomer.Arrival(); err == nil || !api.AsError(err).Temporary() {
		t.Errorf("the arrival's error is %v", err)
	}
	if !try(t, newcomer, loot, "").Degraded {
		t.Error("not degraded")
	}
	try(t, newcomer, loot, registry.RateLimited)
	<-traveller.Ready()
	try(t, traveller, fire, registry.RateLimited)
	awaitDegraded(t, resident, true)

	proxy.Set(rig.Fault{})
	arrived(t, newcomer)
	awaitDegraded(t, resident, false)
	awaitStored(t, address, "newcomer", "intervals.0.rpc", "Mod.Loot")
}

func TestALastingErrorIsLoggedOnceAndRetried(t *testing.T) {
	t.Parallel()
	var log logBuffer
	eu := newGameWith(t, client.Config{Servers: []string{startTestNode(t)}, Logger: log.logger()})
	refusals := make(chan struct{}, 2)
	eu.onBatch(func(_ *api.PlayerBatchRequest, send func() error) error {
		select {
		case refusals <- struct{}{}:
			return api.Errorf(api.CodeNotFound, "no such method")
		default:
			return send()
		}
	})
	player := eu.Join("p1", client.ConnectOptions{})
	testkit.Eventually(t, func() error {
		if _, err := player.Arrival(); err != nil && api.AsError(err).GetCode() != api.CodeNotFound {
			return err
		}
		return nil
	})
	arrived(t, player)
	if count := strings.Count(log.String(), "no such method"); count != 1 {
		t.Errorf("logged %d times: %s", count, log.String())
	}
}

// expectResumed has a joined and a connected player, and checks that both are back after lose.
func expectResumed(t *testing.T, eu *game, address string, lose func()) {
	t.Helper()
	inbox := withMessenger(t, eu.Client).listen(invite)
	player := eu.join("joined")
	try(t, player, loot, "")
	stay := connect(t, eu.Client, "connected", client.Arrived)
	lose()
	awaitStored(t, address, "joined", "connection", player.Stay().Connection)
	awaitStored(t, address, "joined", "intervals.0.rpc_id", fmt.Sprint(loot))
	awaitStored(t, address, "connected", "connection", stay.Connection)
	awaitDegraded(t, player, false)
	expectInvite(t, address, inbox, "joined")
	expectInvite(t, address, inbox, "connected")
}

func TestPlayersAreResumedAfterALoneNodeRestarts(t *testing.T) {
	t.Parallel()
	lone := testkit.Node(t, "n1")
	eu := newGameWith(t, client.Config{Servers: []string{lone.Address()}})
	expectResumed(t, eu, lone.Address(), func() {
		lone.Kill()
		testkit.Must(t, lone.Up(testkit.Context(t)))
	})
}

func TestPlayersAreResumedAfterRedisLosesData(t *testing.T) {
	t.Parallel()
	for _, loss := range []string{"empty", "older file"} {
		t.Run(loss, func(t *testing.T) {
			t.Parallel()
			server := testkit.Redis(t)
			address := nodeOnRedis(t, server)
			eu := newGameWith(t, client.Config{Servers: []string{address}, HeartbeatInterval: 50 * time.Millisecond})
			if loss == "older file" {
				// In the file, both players are on a shard that they have left since.
				us := dial(t, client.Config{Servers: []string{address}, Shard: "us", HeartbeatInterval: -1})
				stays := []client.Stay{connect(t, us, "joined", client.Arrived), connect(t, us, "connected", client.Arrived)}
				admin := redis.NewClient(&redis.Options{Addr: server.Address()})
				testkit.Must(t, errors.Join(admin.Save(t.Context()).Err(), admin.Close()))
				for _, stay := range stays {
					_, err := us.Disconnect(t.Context(), stay)
					testkit.Must(t, err)
				}
			}
			expectResumed(t, eu, address, func() {
				awaitRequests(t, address, "Sync", 3)
				server.Kill()
				testkit.Must(t, server.Up(testkit.Context(t)))
			})
		})
	}
}

func TestAClientThatNeverJoinsResumesToo(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t)
	address := nodeOnRedis(t, server)
	eu := dial(t, client.Config{Servers: []string{address}, HeartbeatInterval: 20 * time.Millisecond})
	stay := connect(t, eu, "p1", client.Arrived)
	server.Kill()
	testkit.Must(t, server.Up(testkit.Context(t)))
	awaitStored(t, address, "p1", "connection", stay.Connection)
}

func TestARewardSurvivesARedisPause(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t)
	address := nodeOnRedis(t, server)
	eu := newGame(t, address, "eu")
	check(t, eu.Client, callOf(reward, "warm-up"), "")
	server.Signal(syscall.SIGSTOP)
	verdicts := make(chan client.Verdict, 1)
	go func() { verdicts <- eu.Check(t.Context(), callOf(reward, "p1")) }()
	awaitMetric(t, address, 1, "store_errors_total", `operation="check"`)
	server.Signal(syscall.SIGCONT)
	testkit.Must(t, reasonIs(next(t, verdicts), ""))
	check(t, eu.Client, callOf(reward, "p1"), registry.RateLimited)
}

func TestWhileRedisIsDownOnlyCallsInDoubtAreRepeated(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t)
	address := nodeOnRedis(t, server)
	eu := newGameWith(t, client.Config{Servers: []string{address}, Timeout: time.Hour, NodeTimeout: time.Hour})
	check(t, eu.Client, callOf(reward, "warm-up"), "")
	// A Redis that still answers reads is not down.
	testkit.Must(t, server.Do(t.Context(), "CLIENT", "PAUSE", 3600000, "WRITE").Err())
	inDoubt := make(chan client.Verdict, 1)
	go func() { inDoubt <- eu.Check(t.Context(), callOf(reward, "p1")) }()
	awaitMetric(t, address, 1, "store_errors_total", `operation="check"`)
	server.Kill()
	testkit.Eventually(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if verdict := eu.Check(ctx, callOf(reward, "other")); !strings.Contains(verdict.Message(), "Redis is down") {
			return errors.New(verdict.Message())
		}
		return nil
	})
	check(t, eu.Client, callOf(reward, "p2"), registry.Unavailable)
	awaitMetric(t, address, testnode.Metric(t, address, "store_errors_total", `operation="check"`)+2, "store_errors_total", `operation="check"`)

	testkit.Must(t, server.Up(testkit.Context(t)))
	testkit.Must(t, reasonIs(next(t, inDoubt), ""))
	check(t, eu.Client, callOf(reward, "p2"), "")
}

func TestACallThatIsGivenUpIsTakenBack(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu, proxy := behindProxy(t, address, client.Config{})
	check(t, eu.Client, callOf(reward, "warm-up"), "")
	proxy.Set(rig.Fault{HoldReplies: true})
	named := callOf(reward, "named")
	named.CallID = "mine"
	for _, call := range []*registry.Call{named, callOf(reward, "p1")} {
		ctx, giveUp := context.WithCancel(t.Context())
		verdicts := make(chan client.Verdict, 1)
		go func() { verdicts <- eu.Check(ctx, call) }()
		awaitStored(t, address, call.Sender.Identity, "intervals.0.rpc", "Mod.Reward")
		giveUp()
		testkit.Must(t, reasonIs(next(t, verdicts), registry.Unavailable))
	}
	proxy.Set(rig.Fault{})
	awaitAccepted(t, eu.Client, callOf(reward, "p1"))
	check(t, eu.Client, callOf(reward, "named"), registry.RateLimited)
	check(t, eu.Client, named, "")
}

func TestATakeBackThatOvertakesItsCheckIsRepeated(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	sending, release := make(chan struct{}, 1), make(chan struct{})
	holdChecks := func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
		if method == api.Shardwarden_CheckStream_FullMethodName {
			sending <- struct{}{}
			<-release
		}
		return open(ctx, desc, conn, method, options...)
	}
	eu := newGameWith(t, client.Config{Servers: []string{address}, DialOptions: []grpc.DialOption{grpc.WithStreamInterceptor(holdChecks)}})
	held, releaseBatch := eu.hold(afterNode, func(request *api.PlayerBatchRequest) bool { return len(request.GetTakeBacks()) > 0 })
	ctx, giveUp := context.WithCancel(t.Context())
	go eu.Check(ctx, callOf(reward, "p1"))
	next(t, sending)
	giveUp()
	next(t, held)
	close(release)
	awaitStored(t, address, "p1", "intervals.0.rpc", "Mod.Reward")
	releaseBatch()
	awaitAccepted(t, eu.Client, callOf(reward, "p1"))
}

// expectDeadline runs a request that only the caller's deadline can end.
func expectDeadline(t *testing.T, request func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- request(ctx) }()
	if err := next(t, result); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestCallersDeadlinesHoldBehindOtherRequests(t *testing.T) {
	t.Parallel()
	requests := map[string]func(context.Context, *client.Client) error{
		"FinishMission": func(ctx context.Context, shard *client.Client) error { return errorOf(shard.FinishMission(ctx)) },
		"Connect": func(ctx context.Context, shard *client.Client) error {
			return errorOf(shard.Connect(ctx, "p", client.ConnectOptions{}))
		},
		"Claim": func(ctx context.Context, shard *client.Client) error {
			return errorOf(shard.SendOnce(ctx, client.Stay{Identity: "p"}, "Mod", func() error { return nil }))
		},
	}
	for operation, ahead := range requests {
		t.Run("behind "+operation, func(t *testing.T) {
			t.Parallel()
			address := startTestNode(t)
			eu, proxy := behindProxy(t, address, client.Config{Timeout: time.Hour, NodeTimeout: time.Hour})
			proxy.Set(rig.Fault{HoldReplies: true})
			defer proxy.Set(rig.Fault{})
			go func() { _ = ahead(t.Context(), eu.Client) }()
			awaitMetric(t, address, 1, "requests_total", fmt.Sprintf("operation=%q", operation))
			for _, request := range requests {
				expectDeadline(t, func(ctx context.Context) error { return request(ctx, eu.Client) })
			}
		})
	}
}

func TestDiscoveryHonoursTheDeadline(t *testing.T) {
	t.Parallel()
	proxy := testkit.Proxy(t, startTestNode(t))
	proxy.Set(rig.Fault{HoldReplies: true})
	expectDeadline(t, func(ctx context.Context) error {
		return errorOf(client.New(ctx, client.Config{Servers: []string{proxy.Address()}, Shard: "eu", Timeout: time.Hour, NodeTimeout: time.Hour}))
	})
}

func TestARequestWithAnIDEndsBeforeTheClusterForgetsTheID(t *testing.T) {
	t.Parallel()
	limits := make(chan time.Duration, 1)
	noteDeadline := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if deadline, _ := ctx.Deadline(); method == api.Shardwarden_Connect_FullMethodName {
			limits <- time.Until(deadline)
		}
		return invoke(ctx, method, request, reply, conn, options...)
	}
	eu := dial(t, client.Config{
		Servers: []string{startTestNode(t)}, Timeout: time.Hour, NodeTimeout: time.Hour, DialOptions: []grpc.DialOption{grpc.WithUnaryInterceptor(noteDeadline)},
	})
	connect(t, eu, "p1", client.Arrived)
	if limit := next(t, limits); limit > 25*time.Second {
		t.Errorf("the connect had %v", limit)
	}
}

func TestAConnectThatWasGivenUpYieldsToANewerStay(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu, us := newGame(t, address, "eu"), newGame(t, address, "us")
	eu.onBatch(failEveryBatch)
	older := eu.Join("p1", client.ConnectOptions{})
	<-older.Ready()
	newer := us.join("p1")
	// An attempt that was built before the stay started without an answer must not get through.
	eu.onBatch(func(request *api.PlayerBatchRequest, send func() error) error {
		if hasConnect(request) && !request.GetConnects()[0].GetResume() {
			return errDown
		}
		return send()
	})
	eu.awaitNotice(client.NoticeRecalled)
	try(t, older, fire, registry.NotHolder)
	try(t, newer, fire, "")
}
