package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
)

// httpClient keeps its connections open, as a shard would. Package httpclient does not.
var httpClient = &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 32, IdleConnTimeout: 10 * time.Second}}

// post sends one request to the node, and does not retry.
func (n *node) post(ctx context.Context, path string, request, reply proto.Message) error {
	outgoing, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+n.Address()+path, bytes.NewReader(wirejson.Request(request)))
	if err != nil {
		return err
	}
	outgoing.Header.Set("Authorization", "Bearer "+n.Credentials.Token)
	response, err := httpClient.Do(outgoing)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode == http.StatusOK {
		return httpclient.Decode(body, reply)
	}
	var failure struct{ Error *api.Error }
	if json.Unmarshal(body, &failure) != nil || failure.Error == nil {
		return api.Errorf(api.CodeUnavailable, "%s", response.Status)
	}
	return failure.Error
}

// postUntilAnswered sends the request to random nodes until it succeeds, or ctx ends.
// It leaves out nodes that are down, since a frozen one would hold the request up.
func (e *environment) postUntilAnswered(ctx context.Context, path string, request, reply proto.Message) error {
	return rig.Until(ctx, func() error {
		up := slices.DeleteFunc(slices.Clone(e.nodes), (*node).down)
		if len(up) == 0 {
			return errors.New("every node is down")
		}
		return pick(up).post(ctx, path, request, reply)
	})
}

// pick returns a random item, for the workload. The seed decides only the faults, since
// timing differs between runs anyway.
func pick[T any](items []T) T {
	return items[randomInt(len(items))]
}

// randomInt returns a random number from 0 to n-1.
func randomInt(n int) int {
	return rand.IntN(n) //nolint:gosec // see pick
}
