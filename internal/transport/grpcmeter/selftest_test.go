package grpcmeter

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
)

func TestSelfTestPasses(t *testing.T) {
	if _, err := New(Config{}); err != nil {
		t.Fatal(err)
	}
}

// officialStream hides every method of a transport stream that grpc-go does not document.
type officialStream struct{ grpc.ServerTransportStream }

type streamWithContext struct {
	grpc.ServerStream
	ctx context.Context
}

func (s streamWithContext) Context() context.Context { return s.ctx }

func hideWriteStatus(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	ctx := stream.Context()
	ctx = grpc.NewContextWithServerTransportStream(ctx, officialStream{grpc.ServerTransportStreamFromContext(ctx)})
	return handler(server, streamWithContext{stream, ctx})
}

func TestSelfTestFailsWithoutWriteStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := selfTest(grpc.StreamInterceptor(hideWriteStatus))
		if !strings.Contains(fmt.Sprint(err), "was not ended") {
			t.Errorf("got %v", err)
		}
	})
}
