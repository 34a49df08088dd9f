// Package doctor turns what the nodes report into findings, each with what to do.
package doctor

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
)

// Level says how much a finding matters.
type Level string

// The levels.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "fail"
)

// maxLag is more than a burst of registrations leaves between healthy nodes.
const maxLag = 100

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Advice string `json:"advice"`
}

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
	replies, failures := make([]*api.DiagnoseResponse, len(ids)), make([]error, len(ids))
	var asking sync.WaitGroup
	for i, id := range ids {
		asking.Go(func() {
			replies[i] = &api.DiagnoseResponse{}
			body, err := credentials.Do(ctx, http.MethodGet, addresses[id], "/v1/node/diagnose", nil)
			if failures[i] = err; err == nil {
				failures[i] = httpclient.Decode(body, replies[i])
			}
		})
	}
	asking.Wait()

	e := &exam{status: status}
	for i, err := range failures {
		if err != nil && addresses[ids[i]] == server && api.AsError(err).GetCode() == api.CodePermissionDenied {
			return nil, err
		}
		if err == nil {
			e.nodes = append(e.nodes, replies[i])
		} else {
			e.add("nodes", Warn, "run doctor where that address can be reached, or correct its --advertise",
				"could not ask %s: %s", ids[i], api.AsError(err).GetMessage())
		}
	}
	return e.run(), nil
}

// run gives each check one finding at least.
func (e *exam) run() []Finding {
	for _, check := range []struct {
		name string
		run  func() (fine string)
	}{
		{"quorum", e.quorum}, {"lag", e.lag}, {"versions", e.versions}, {"redis", e.redis}, {"nats", e.nats}, {"shards", e.shards},
	} {
		before := len(e.findings)
		if fine := check.run(); len(e.findings) == before {
			e.add(check.name, OK, "", "%s", fine)
		}
	}
	return e.findings
}

func (e *exam) add(check string, level Level, advice, format string, args ...any) {
	e.findings = append(e.findings, Finding{check, level, fmt.Sprintf(format, args...), advice})
}

func (e *exam) quorum() string {
	var voters, healthy int
	for _, member := range e.status.GetMembers() {
		if member.GetVoter() {
			if voters++; member.GetHealthy() {
				healthy++
			}
		}
		if !member.GetHealthy() {
			e.add("quorum", Warn, "start it again, or, if it is gone for good: shardwarden cluster remove "+member.GetId(),
				"%s (%s) is down or not ready", member.GetId(), member.GetAddress())
		}
	}
	spare := healthy - (voters/2 + 1)
	switch {
	case voters == 0:
		e.add("quorum", Fail, "check its --join, and its log", "%s has not joined a cluster yet", e.status.GetNode())
	case spare < 0 || e.status.GetLeader() == "":
		e.add("quorum", Fail, "start the voters that are down; if they are lost for good, stop the rest and run on one: shardwarden cluster recover",
			"%d of %d voters are healthy and the leader is %q: registrations wait, checks go on", healthy, voters, e.status.GetLeader())
	case spare == 0 && voters > 1:
		e.add("quorum", Warn, "add a node with --join, or bring one back", "%d of %d voters are healthy: one more failure stops registrations", healthy, voters)
	}
	return fmt.Sprintf("%s leads; %d of %d voters are healthy, and %d may fail", e.status.GetLeader(), healthy, voters, spare)
}

func (e *exam) lag() string {
	var worst uint64
	for _, member := range e.status.GetMembers() {
		if worst = max(worst, member.GetLag()); member.GetLag() > maxLag {
			e.add("lag", Warn, "if it does not shrink, check that node's disk and its link to the leader",
				"%s is %d log entries behind", member.GetId(), member.GetLag())
		}
	}
	return fmt.Sprintf("at most %d log entries", worst)
}

func (e *exam) versions() string {
	byVersion := map[string][]string{}
	for _, member := range e.status.GetMembers() {
		byVersion[member.GetVersion()] = append(byVersion[member.GetVersion()], member.GetId())
	}
	var groups []string
	for _, version := range slices.Sorted(maps.Keys(byVersion)) {
		groups = append(groups, version+" on "+strings.Join(byVersion[version], ", "))
	}
	if len(groups) > 1 {
		e.add("versions", Warn, "finish the upgrade: new features wait for the oldest node", "%s", strings.Join(groups, "; "))
	}
	return strings.Join(groups, "")
}

func (e *exam) redis() string {
	fine, policyNoted := "every node reaches it; it belongs to this cluster and evicts nothing", false
	for _, node := range e.nodes {
		switch policy := node.GetEvictionPolicy(); {
		case node.GetStore() == "memory":
			fine = "not in use: a restart forgets player state, and a second node needs --redis"
		case node.GetStoreError() != "":
			e.add("redis", Fail, "bring Redis back, or check that node's --redis; nodes reconnect by themselves",
				"%s cannot use it: %s", node.GetNode(), node.GetStoreError())
		case node.GetStoreOwner() != "" && e.status.GetClusterId() != "" && node.GetStoreOwner() != e.status.GetClusterId():
			e.add("redis", Fail, "give each cluster its own --redis-prefix",
				"%s finds that it belongs to cluster %s, not %s", node.GetNode(), node.GetStoreOwner(), e.status.GetClusterId())
		case policy == "":
			fine = "every node reaches it; its eviction policy could not be read"
		case policy != "noeviction" && !policyNoted:
			policyNoted = true
			e.add("redis", Warn, "set maxmemory-policy to noeviction", "its policy is %s: when full, it drops open intervals and marks", policy)
		}
	}
	return fine
}

func (e *exam) nats() string {
	var embedded int32
	for _, node := range e.nodes {
		if node.GetBusEmbedded() {
			embedded++
		}
	}
	if embedded > 0 && int(embedded) < len(e.nodes) {
		e.add("nats", Fail, "give all nodes the same --nats, or none", "some nodes use an outside NATS and some their own, so they miss each other's events")
	}
	for _, node := range e.nodes {
		if !node.GetBusConnected() {
			e.add("nats", Fail, "bring NATS back, or check that node's --nats; nodes reconnect by themselves",
				"%s is not connected: events are delayed or lost, checks go on", node.GetNode())
		} else if node.GetBusEmbedded() && node.GetBusPeers() < embedded-1 {
			e.add("nats", Warn, "let the nodes reach each other's --nats-route-listen port",
				"%s is connected to %d of %d other nodes", node.GetNode(), node.GetBusPeers(), embedded-1)
		}
	}
	return "every node is connected"
}

func (e *exam) shards() string {
	i := slices.IndexFunc(e.nodes, func(node *api.DiagnoseResponse) bool { return node.GetStoreError() == "" })
	if i < 0 {
		e.add("shards", Warn, "mend the store first", "unknown: no node can read the store")
		return ""
	}
	for _, shard := range e.nodes[i].GetSilentShards() {
		fate := "its mission will be finished for it"
		if shard.GetTimedOut() {
			fate = "its mission was finished for it"
		}
		e.add("shards", Warn, "check that game server and its link to the cluster; one that stops on purpose should finish its mission",
			"%q has been silent for %d s: %s", shard.GetShard(), shard.GetSilentSeconds(), fate)
	}
	e.foreignChecks()
	return fmt.Sprintf("%d send heartbeats, none is silent", e.nodes[i].GetLiveShards())
}

// foreignChecks names the RPCs that are checked behind the back of a local stay.
func (e *exam) foreignChecks() {
	var rpcs []string
	for _, node := range e.nodes {
		rpcs = append(rpcs, node.GetForeignChecks()...)
	}
	slices.Sort(rpcs)
	for _, rpc := range slices.Compact(rpcs) {
		e.add("shards", Warn, "if more than the player's own shard checks it, give it authority: cluster",
			"%s was accepted in the last hour while another shard decided the player's intervals, so its limit may not have held", rpc)
	}
}
