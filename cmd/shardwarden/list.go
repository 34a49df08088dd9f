package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

type listCommand struct {
	remote
}

func (c *listCommand) Run(ctx context.Context) error {
	reply := &api.DumpResponse{}
	if err := c.call(ctx, "/v1/registry/dump", &api.DumpRequest{}, reply); err != nil {
		return err
	}
	modules, rpcs := [][]string{{"MODULE", "VERSION", "RANGE", "RPCS", "RESERVED IDS"}}, [][]string{{"ID", "RPC", "DIRECTION", "RULES"}}
	for _, module := range api.ToManifest(reply.GetModules()).Modules {
		span := "-"
		if module.Range != nil {
			span = module.Range.String()
		}
		modules = append(modules, []string{module.Name, cmp.Or(idText(module.Version), "-"), span, strconv.Itoa(len(module.RPCs)), strings.Trim(fmt.Sprint(module.ReservedIDs), "[]")})
		for _, def := range module.RPCs {
			rpcs = append(rpcs, []string{strconv.Itoa(int(def.ID)), def.FullName(), string(def.Direction), rulesText(&def)})
		}
	}
	c.table(modules)
	if len(rpcs) > 1 {
		c.say("")
		c.table(rpcs)
	}
	c.say("")
	c.say("Revision %d, fingerprint %s.", reply.GetRevision(), reply.GetFingerprint())
	if reply.GetStale() {
		c.say("This node cannot reach the leader, so the latest changes may be missing.")
	}
	return nil
}

func rulesText(def *registry.Definition) string {
	if def.Retired {
		return "retired"
	}
	var rules []string
	for _, rule := range []struct {
		set  bool
		text string
	}{
		{def.TargetType != "", "target " + def.TargetType},
		{def.RequireAuthenticatedSender, "authenticated"},
		{def.RequireAliveSender, "alive"},
		{def.RequireTargetOwnership, "owner"},
		{def.MaxDistance > 0, fmt.Sprintf("within %v", def.MaxDistance)},
		{def.MinIntervalMS > 0, fmt.Sprintf("every %d ms", def.MinIntervalMS)},
		{def.Burst > 0, fmt.Sprintf("burst %d", def.Burst)},
		{def.ToleranceMS > 0, fmt.Sprintf("tolerance %d ms", def.ToleranceMS)},
		{def.RateScope != "", "per " + string(def.RateScope)},
		{def.Authority != "", "authority " + string(def.Authority)},
		{def.SurvivesDisconnect, "survives disconnect"},
		{def.Relay, "relay"},
		{def.Shadow, "shadow"},
	} {
		if rule.set {
			rules = append(rules, rule.text)
		}
	}
	return strings.Join(rules, ", ")
}
