package service_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func TestSearchFindsAndPages(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{}).Address()
	testnode.Post(t, address, "/v1/registry/apply", `{"modules": [
		{"name": "Shop", "range": {"min": 1000, "max": 1099}, "rpcs": [
			{"name": "Buy", "id": 1001, "direction": "client_to_server"},
			{"name": "Sell", "id": 1002, "direction": "client_to_server"}]},
		{"name": "Workshop", "range": {"min": 2100, "max": 2199}, "rpcs": [
			{"name": "Buy", "id": 2100, "direction": "client_to_server"}]}]}`).Want(t, http.StatusOK)

	for query, want := range map[string]struct {
		total int
		ids   []int
	}{
		"query=SHOP.b":           {2, []int{1001, 2100}},
		"query=buy+work":         {1, []int{2100}},
		"query=100":              {2, []int{1001, 1002}},
		"query=buy&module=Shop":  {1, []int{1001}},
		"offset=1&limit=1":       {3, []int{1002}},
		"offset=2147483647":      {3, nil},
		"query=no+such+function": {0, nil},
	} {
		var got struct {
			Total int `json:"total"`
			RPCs  []struct {
				ID int `json:"id"`
			} `json:"rpcs"`
		}
		testkit.Must(t, json.Unmarshal([]byte(testnode.Get(t, address, "/v1/rpcs/search?"+query).Want(t, http.StatusOK).Body), &got))
		var ids []int
		for _, rpc := range got.RPCs {
			ids = append(ids, rpc.ID)
		}
		if got.Total != want.total || !slices.Equal(ids, want.ids) {
			t.Errorf("%s: got %v of %d, want %v of %d", query, ids, got.Total, want.ids, want.total)
		}
	}
	for _, query := range []string{"offset=-1", "limit=-1", "limit=1001"} {
		testnode.Get(t, address, "/v1/rpcs/search?"+query).Want(t, http.StatusBadRequest)
	}
}
