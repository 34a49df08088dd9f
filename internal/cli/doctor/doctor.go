// Package doctor is "shardwarden doctor". It asks all nodes for their reports at once,
// and then runs the checks of checks.go on them, which do no I/O. Each problem that it
// finds comes with advice on what to do.
package doctor

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/shared/routes"
)

// Level says how much a finding matters.
type Level string

// The levels.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "fail"
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Advice string `json:"advice"`
}

// An exam holds what the nodes have reported, and the findings so far.
type exam struct {
	status   *api.ClusterStatusResponse
	nodes    []*api.DiagnoseResponse
	findings []Finding
}

// Examine asks the node at server about the cluster, and each member about itself.
func Examine(ctx context.Context, server string, credentials httpclient.Credentials) ([]Finding, error) {
	credentials = credentials.For(server)
	status, err := credentials.Status(ctx, server, false)
	if err != nil {
		return nil, err
	}
	addresses := map[string]string{}
	for _, member := range status.GetMembers() {
		if member.GetHealthy() {
			addresses[member.GetId()] = member.GetAddress()
		}
	}
	addresses[status.GetNode()] = server
	ids := slices.Sorted(maps.Keys(addresses))
	replies := make([]*api.DiagnoseResponse, len(ids))
	failures := make([]error, len(ids))
	var requests sync.WaitGroup
	for i, id := range ids {
		requests.Go(func() { replies[i], failures[i] = diagnose(ctx, addresses[id], credentials) })
	}
	requests.Wait()

	e := &exam{status: status}
	for i, err := range failures {
		if err == nil {
			e.nodes = append(e.nodes, replies[i])
			continue
		}
		failure := api.AsError(err)
		if addresses[ids[i]] == server && failure.GetCode() == api.CodePermissionDenied {
			return nil, err
		}
		e.add("nodes", Warn, "run doctor where that address can be reached, or correct its --advertise",
			"could not ask %s: %s", ids[i], failure.GetMessage())
	}
	return e.run(), nil
}

func diagnose(ctx context.Context, address string, credentials httpclient.Credentials) (*api.DiagnoseResponse, error) {
	body, err := credentials.Do(ctx, http.MethodGet, address, routes.Path(&api.DiagnoseRequest{}), nil)
	if err != nil {
		return nil, err
	}
	reply := &api.DiagnoseResponse{}
	return reply, httpclient.Decode(body, reply)
}

func (e *exam) add(check string, level Level, advice, format string, args ...any) {
	e.findings = append(e.findings, Finding{check, level, fmt.Sprintf(format, args...), advice})
}
