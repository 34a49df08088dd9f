package client

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/failover"
)

func TestAnUnansweredSendWaitsForEachNodeUntilTheResendWindowEnds(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		config := Config{Timeout: time.Second, NodeTimeout: 4 * time.Second}
		var waits []time.Duration
		neverAnswer := func(ctx context.Context, _ string, _, _ any, _ *grpc.ClientConn, _ grpc.UnaryInvoker, _ ...grpc.CallOption) error {
			started := time.Now()
			<-ctx.Done()
			waits = append(waits, time.Since(started))
			return api.Errorf(api.CodeUnavailable, "no answer")
		}
		nodes := failover.NewPool(t.Context(), failover.Config{
			GRPCServers: []string{"never-dialled.invalid:1"}, Timeout: config.Timeout, NodeTimeout: config.NodeTimeout,
			DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(neverAnswer)},
		})
		defer nodes.Close()
		m := &Messenger{client: &Client{config: config, nodes: nodes}, life: t.Context()}
		message := &api.Message{}

		started := time.Now()
		_, cause := m.sendRequest([]*outgoing{{message: message}})
		err := m.errorOf(message, ErrUnconfirmed, cause)
		if !api.AsError(cause).Temporary() || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		if took := time.Since(started); took != failover.ResendWindow || waits[0] != config.NodeTimeout {
			t.Errorf("it gave up after %v, and its attempts took %v", took, waits)
		}
	})
}
