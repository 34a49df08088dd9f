// Package aliases makes a connect's aliases fit their limits. Players choose their own
// names, so no alias may fail a connect. Nodes and the Go client both use it.
package aliases

import (
	"strings"

	"github.com/shardwarden/shardwarden/internal/shared/bounds"
	"github.com/shardwarden/shardwarden/registry"
)

// Clean returns a new list of the first [bounds.MaxAliases] aliases that are not empty. In
// each, U+FFFD replaces what is not UTF-8, and characters past the limit are cut off.
func Clean(given []string) (kept []string) {
	for _, alias := range given {
		if alias == "" || len(kept) == bounds.MaxAliases {
			continue
		}
		alias = strings.ToValidUTF8(alias, "\uFFFD")
		if len(alias) > registry.MaxTextBytes {
			alias = strings.Clone(strings.ToValidUTF8(alias[:registry.MaxTextBytes], ""))
		}
		kept = append(kept, alias)
	}
	return kept
}
