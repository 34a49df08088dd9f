package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/shardwarden/shardwarden/api"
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
	reply := &api.ApplyResponse{}
	request := &api.ApplyRequest{Modules: api.FromManifest(manifest), Replace: c.Replace, DryRun: c.DryRun}
	if err := c.call(ctx, "/v1/registry/apply", request, reply); err != nil {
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
