package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"

	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/httpclient"
	"github.com/shardwarden/shardwarden/internal/wirejson"
	"github.com/shardwarden/shardwarden/registry"
)

type applyCommand struct {
	File    string `arg:"" help:"A manifest in YAML or JSON, or - for standard input."`
	Replace bool   `help:"Change the rules of RPCs that are registered with others."`
	DryRun  bool   `help:"Say what would happen, and change nothing."`
	remote
}

func (c *applyCommand) Run(ctx context.Context) error {
	manifest, err := readManifest(c.File)
	if err != nil {
		return err
	}
	reply, err := c.send(ctx, &api.ApplyRequest{Modules: api.FromManifest(manifest), Replace: c.Replace, DryRun: c.DryRun})
	if err != nil {
		return err
	}
	rows, differing := [][]string{{"OUTCOME", "KIND", "NAME", "ID", "DETAIL"}}, 0
	for _, change := range reply.GetChanges() {
		name, id := change.GetModule(), strconv.Itoa(int(change.GetId()))
		switch registry.Kind(change.GetKind()) {
		case registry.KindRPC:
			name += "." + change.GetName()
		case registry.KindRange:
			id = ""
		case registry.KindReservedID:
		}
		if registry.Outcome(change.GetOutcome()) == registry.Differs {
			differing++
		}
		rows = append(rows, []string{change.GetOutcome(), change.GetKind(), name, id, change.GetDetail()})
	}
	if len(rows) > 1 {
		c.table(rows)
	}
	changes := count(len(reply.GetChanges())-differing, "change", "changes")
	if c.DryRun {
		c.say("Dry run: %s would be made to revision %d.", changes, reply.GetRevision())
	} else {
		c.say("%s; the registry is at revision %d.", changes, reply.GetRevision())
	}
	if differing > 0 {
		fmt.Fprintf(os.Stderr, "shardwarden: %s registered with other rules, which stand; to change them, apply again with --replace\n",
			count(differing, "RPC is", "RPCs are"))
		return errReported
	}
	return nil
}

// send uses gRPC for a manifest that is within the limit as YAML, but past it
// with JSON's quotes.
func (c *applyCommand) send(ctx context.Context, request *api.ApplyRequest) (*api.ApplyResponse, error) {
	if body := wirejson.Request(request); len(body) <= registry.MaxDocumentBytes {
		reply := &api.ApplyResponse{}
		return reply, c.post(ctx, "/v1/registry/apply", body, reply)
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	credentials, err := c.credentials()
	if err != nil {
		return nil, err
	}
	status, err := credentials.Status(ctx, c.Server, true)
	if err != nil {
		return nil, err
	}
	addresses := httpclient.GRPCAddresses(status, c.Server)
	if len(addresses) == 0 {
		return nil, api.Errorf(api.CodeUnavailable, "node %s is not in a cluster yet", status.GetNode())
	}
	if err := credentials.Check(addresses[0]); err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient("passthrough:///"+addresses[0], credentials.DialOptions()...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }() // the reply is in
	reply, err := api.NewShardwardenClient(conn).Apply(ctx, request, grpc.MaxCallRecvMsgSize(math.MaxInt32))
	if err != nil {
		return nil, api.AsError(err)
	}
	if c.JSON {
		err = printJSON(wirejson.Reply(reply, nil))
	}
	return reply, err
}

func readManifest(path string) (registry.Manifest, error) {
	data, err := readInput(path, registry.MaxDocumentBytes)
	if err != nil {
		return registry.Manifest{}, err
	}
	manifest, err := registry.ParseManifest(data)
	if refusal, ok := errors.AsType[*registry.Refusal](err); ok && path != "-" {
		for i := range refusal.Conflicts {
			refusal.Conflicts[i].Message = path + ": " + refusal.Conflicts[i].Message
		}
	}
	return manifest, err
}

// readInput reads one byte past limit, for whoever checks it.
func readInput(path string, limit int64) ([]byte, error) {
	source := os.Stdin
	if path != "-" {
		var err error
		if source, err = os.Open(path); err != nil { //nolint:gosec // the user's own file
			return nil, err
		}
		defer source.Close()
	}
	return io.ReadAll(io.LimitReader(source, limit+1))
}
