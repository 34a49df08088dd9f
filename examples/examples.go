// Package examples holds the sample manifests, so that the binary can carry them.
package examples

import _ "embed"

var (
	//go:embed mymod.yaml
	myMod string
	//go:embed arena.yaml
	arena string
)

// MyMod returns the text of mymod.yaml.
func MyMod() []byte { return []byte(myMod) }

// Arena returns the text of arena.yaml.
func Arena() []byte { return []byte(arena) }
