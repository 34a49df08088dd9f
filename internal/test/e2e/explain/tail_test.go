package explain

import (
	"bufio"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func TestTailsAreBoundedAndEndWithTheirNode(t *testing.T) {
	t.Parallel()
	const limit = 64
	ctx := testkit.Context(t)
	running := testnode.Start(t, node.Config{})
	cursor := at(t, running.Address()).Post("/v1/activity/tail", `{}`).Field("cursor")
	ends := make(chan error, limit+1)
	for range limit + 1 {
		go func() {
			_, err := httpclient.Do(ctx, http.MethodPost, running.Address(), "/v1/activity/tail", fmt.Appendf(nil, `{"cursor": %q, "wait_ms": 8000}`, cursor))
			ends <- err
		}()
	}
	wantEnd := func(message string) {
		t.Helper()
		if err := <-ends; err == nil || api.AsError(err).GetCode() != api.CodeUnavailable || api.AsError(err).GetMessage() != message {
			t.Fatalf("a tail ended with %v, want %s", err, message)
		}
	}
	wantEnd("this node has 64 tails under way, which is the limit")
	running.Stop(ctx)
	for range limit {
		wantEnd("node n1 is shutting down")
	}
}

func TestWatchContinuesAfterANodeRestarts(t *testing.T) {
	t.Parallel()
	process := testkit.Node(t, "n1") // first, so that building it does not count against ctx
	ctx := testkit.Context(t)
	e := at(t, process.Address())
	e.check("eu", "p1", 71, 1)

	watch := exec.CommandContext(ctx, testkit.Binary(t), "watch", "--server", e.Address, "--player", "p1", "--count", "2")
	output, err := watch.StdoutPipe()
	testkit.Must(t, err)
	watch.Stderr = watch.Stdout
	testkit.Must(t, watch.Start())
	lines := bufio.NewScanner(output)
	wantLine := func(part string) {
		t.Helper()
		if !lines.Scan() || !strings.Contains(lines.Text(), part) {
			t.Fatalf("watch printed %q, want %q", lines.Text(), part)
		}
	}
	wantLine("p1  id 71 unregistered x1")
	process.Kill()
	wantLine("trying again")
	testkit.Must(t, process.Up(ctx))
	e.check("eu", "p2", 72, 1)
	e.check("eu", "p1", 73, 1)
	wantLine("p1  id 73 unregistered x1")
	testkit.Must(t, watch.Wait())
}
