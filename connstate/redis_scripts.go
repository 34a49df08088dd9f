package connstate

import (
	"embed"
	"strings"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
	"github.com/shardwarden/shardwarden/ratestore"
)

//go:embed lua
var luaFiles embed.FS

var (
	ruleLua, crowdLua = ratestore.Lua()

	recordLua   = lua("clock") + ruleLua + lua("record")
	identityLua = crowdLua + lua("identity")

	checkScript   = luarun.NewScript(recordLua + strings.Replace(lua("check"), "--INCLUDE identity", identityLua, 1))
	playersScript = luarun.NewScript(recordLua + identityLua + lua("ended", "stays", "steps", "connect", "players"))
	sweepScript   = luarun.NewScript(recordLua + identityLua + lua("ended", "sweep"))
	locateScript  = luarun.NewScript(lua("clock", "record", "locate"))
	inspectScript = luarun.NewScript(recordLua + identityLua + lua("ended", "stays", "inspect"))
	censusScript  = luarun.NewScript(lua("clock", "census"))
	holdersScript = luarun.NewScript(lua("clock", "holders"))
	shardsScript  = luarun.NewScript(lua("clock", "shards"))
	noticesScript = luarun.NewScript(lua("clock", "notices"))
	epochScript   = luarun.NewScript(lua("epoch"))
	noteScript    = luarun.NewScript(lua("note"))
)

func lua(names ...string) string { return luarun.Source(luaFiles, names...) }
