package csharp

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
	"github.com/shardwarden/shardwarden/registry"
)

var vectorsFile = filepath.Join(testkit.Root(), "sdk", "verdicts.json")

// JSON cannot hold text that is not Unicode, so the vectors have ␦ in its place, which each
// language replaces with its own kind of invalid text.
var breakText = strings.NewReplacer("␦", "\xed\xa0\x80").Replace

func TestGoGivesTheVerdictsOfTheVectors(t *testing.T) {
	var file struct {
		Rpcs    []json.RawMessage
		Vectors []struct {
			Name, Reason, Message string
			Shadow                bool
			Call                  json.RawMessage
		}
	}
	text, err := os.ReadFile(vectorsFile)
	testkit.Must(t, err)
	testkit.Must(t, json.Unmarshal(text, &file))
	definitions := map[int32]*registry.Definition{}
	for _, raw := range file.Rpcs {
		var wire api.Definition
		testkit.Must(t, wirejson.Decode(raw, &wire))
		definitions[wire.GetId()] = new(api.ToDefinition("V", &wire))
	}
	if len(file.Vectors) == 0 {
		t.Fatal("there are no vectors")
	}
	for _, vector := range file.Vectors {
		call := readCall(t, vector.Call)
		def := definitions[call.RPCID]
		ruling := registry.Judge(def, &call)
		shadow := ruling.Reason != "" && def.Shadows(ruling.Reason)
		if string(ruling.Reason) != vector.Reason || ruling.Message() != vector.Message || shadow != vector.Shadow {
			t.Errorf("%s: got %q, shadow %v: %s\nwant %q, shadow %v: %s",
				vector.Name, ruling.Reason, shadow, ruling.Message(), vector.Reason, vector.Shadow, vector.Message)
		}
	}
}

func readCall(t *testing.T, raw json.RawMessage) registry.Call {
	t.Helper()
	var wire api.Call
	testkit.Must(t, wirejson.Decode(raw, &wire))
	call, err := api.ToCall(&wire)
	testkit.Must(t, err)
	for _, text := range []*string{&call.CallID, &call.Method, &call.Sender.Identity, &call.Sender.Player.Identity, &call.Target.ID, &call.Target.Owner} {
		*text = breakText(*text)
	}
	for i, kind := range call.Target.Kinds {
		call.Target.Kinds[i] = breakText(kind)
	}
	return call
}
