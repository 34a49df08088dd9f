// Package examples holds the sample manifest, so that the binary can carry it.
package examples

import _ "embed"

//go:embed mymod.yaml
var myMod string

// MyMod returns the text of mymod.yaml.
func MyMod() []byte { return []byte(myMod) }
