package httpclient

import (
	"context"
	"slices"

	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/api"
)

// codeRefused is what an upgraded node says while another is too old.
const codeRefused = "refused"

// ApplyOverGRPC applies a manifest, unless the node is too old for its rules. Over HTTP
// such a node refuses the fields that it does not know, but over gRPC it would drop them
// and register the rest. shard is one that the caller may speak for, or empty.
func ApplyOverGRPC(ctx context.Context, node api.ShardwardenClient, shard string, request *api.ApplyRequest, options ...grpc.CallOption) (*api.ApplyResponse, error) {
	if slices.ContainsFunc(request.GetModules(), hasLocalRules) {
		// This method came with those fields, and an empty batch changes nothing.
		_, err := node.PlayerBatch(ctx, &api.PlayerBatchRequest{Shard: shard})
		if err != nil {
			switch failure := api.AsError(err); {
			case failure.GetCode() == api.CodeNotFound:
				return nil, api.Errorf(codeRefused, "the node knows neither authority nor tolerance_ms; upgrade every node first")
			case failure.Temporary():
				return nil, failure
			}
		}
	}
	return node.Apply(ctx, request, options...)
}

func hasLocalRules(module *api.Module) bool {
	return slices.ContainsFunc(module.GetRpcs(), func(def *api.Definition) bool {
		return def.GetAuthority() != "" || def.GetToleranceMs() != 0
	})
}
