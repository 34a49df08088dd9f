package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/shardwarden/shardwarden/api"
)

// An rpcRef names an RPC on the command line: by its id, or as Module.Name.
type rpcRef string

// UnmarshalText is called by kong.
func (r *rpcRef) UnmarshalText(text []byte) error {
	*r = rpcRef(text)
	id, err := strconv.ParseInt(withoutPadding(string(text)), 0, 32)
	if err == nil {
		*r = rpcRef(strconv.FormatInt(id, 10))
	} else if !strings.Contains(string(text), ".") {
		return fmt.Errorf("must be Module.Name, or an id of 32 bits, not %q", text)
	}
	return nil
}

// rpcID returns the id that ref stands for, or 0 for "". It asks the node only about a name.
func (r *remote) rpcID(ctx context.Context, ref rpcRef) (int32, error) {
	name := string(ref)
	if name == "" {
		return 0, nil
	}
	if id, err := strconv.ParseInt(name, 10, 32); err == nil {
		return int32(id), nil
	}
	// Module names and RPC names may both contain dots, so try each dot.
	for at := 1; at < len(name); at++ {
		if name[at] != '.' {
			continue
		}
		reply := &api.DumpResponse{}
		err := r.invokeSilently(ctx, &api.DumpRequest{Module: name[:at]}, reply)
		failure, _ := errors.AsType[*api.Error](err)
		if err != nil && failure.GetCode() != api.CodeNotFound {
			return 0, err
		}
		for _, module := range reply.GetModules() {
			for _, def := range module.GetRpcs() {
				if def.GetName() == name[at+1:] {
					return def.GetId(), nil
				}
			}
		}
	}
	return 0, api.Errorf(api.CodeNotFound, "there is no RPC %q; shardwarden list shows the names", name)
}
