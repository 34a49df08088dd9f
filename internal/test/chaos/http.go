package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
)

// Unlike the command line's, these connections stay open, as a shard's would.
var web = &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 32, IdleConnTimeout: 10 * time.Second}}

// post makes one attempt.
func (n *node) post(ctx context.Context, path string, request, reply proto.Message) error {
	outgoing, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+n.Address()+path, bytes.NewReader(wirejson.Request(request)))
	if err != nil {
		return err
	}
	outgoing.Header.Set("Authorization", "Bearer "+n.Credentials.Token)
	response, err := web.Do(outgoing)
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

// insist tries node after node until one answers.
func (w *world) insist(ctx context.Context, path string, request, reply proto.Message) error {
	return rig.Until(ctx, func() error { return pick(w.nodes).post(ctx, path, request, reply) })
}

// pick is for the shards. The seed decides only the faults, since timing differs
// between runs anyway.
func pick[T any](items []T) T {
	return items[roll(len(items))]
}

func roll(sides int) int {
	return rand.IntN(sides) //nolint:gosec // see pick
}
