package httpclient

import (
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

func TestTheProbeCoversEveryField(t *testing.T) {
	for _, field := range definitionFields {
		if field.Format > probedFormat {
			t.Errorf("over gRPC, a node of format %d would drop %s silently; give apply.go a way to detect format %d", probedFormat, field.Name, field.Format)
		}
	}
}

func TestOnlyFieldsOfALaterFormatNeedTheProbe(t *testing.T) {
	for def, want := range map[*registry.Definition]bool{
		{MinIntervalMS: 100, Burst: 2, Shadow: true}: false,
		{ToleranceMS: 10}:                      true,
		{Authority: registry.AuthorityCluster}: true,
	} {
		module := api.FromManifest(registry.Manifest{Modules: []registry.Module{{RPCs: []registry.Definition{{}, *def}}}})[0]
		if got := usesProbedFormat(module); got != want {
			t.Errorf("%+v: got %v", *def, got)
		}
	}
}
