package luarun

import (
	"crypto/sha1" //nolint:gosec // Redis names scripts by their SHA-1
	_ "embed"
	"encoding/hex"
	"io/fs"
	"strings"
)

// Prelude is the Lua that scripts start with. It reads the clock, so a script that does
// not need the time is faster without it.
//
//go:embed prelude.lua
var Prelude string

// The first piece of a script that writes says what it does while Redis is at maxmemory.
// Without one, Redis would judge the script by its first write alone: it would refuse one
// that leaves a receipt before it deletes, and let one that deletes first grow without limit.
const (
	// RunsWhenFull is for a script that frees memory, or is needed so that others can.
	RunsWhenFull = "#!lua flags=allow-oom"
	// NeedsRoom has a full Redis refuse the script before it starts, with [ErrFull].
	NeedsRoom = "#!lua"
)

// Script is Lua that is called by its hash. Redis is sent the source only when it asks.
type Script struct{ source, hash string }

// NewScript joins pieces of Lua into a script. Each sees the locals of those before it.
func NewScript(pieces ...string) *Script {
	source := strings.Join(pieces, "\n")
	hash := sha1.Sum([]byte(source)) //nolint:gosec // see the import
	return &Script{source, hex.EncodeToString(hash[:])}
}

// Source joins the files lua/NAME.lua of an embedded folder. It panics if one is missing.
func Source(files fs.FS, names ...string) string {
	var pieces []string
	for _, name := range names {
		text, err := fs.ReadFile(files, "lua/"+name+".lua")
		if err != nil {
			panic(err)
		}
		pieces = append(pieces, string(text))
	}
	return strings.Join(pieces, "\n")
}
