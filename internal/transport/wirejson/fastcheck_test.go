package wirejson

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
)

const wholeCheck = `{"token": "t", "shard": "eu-1", "calls": [{"rpc_id": 24173002, "side": "server", "singleplayer": false, "call_id": "eu-1/8812", "method": "Open",
	"sender": {"identity": "玩家", "player": {"identity": "p1", "alive": 1, "position": [10.25, 0, -10]}},
	"target": {"id": "crate-7", "kinds": ["Crate", "ItemBase"], "owner": "", "position": []}}, {"rpc_id":-1,"sender":{}}]}`

func requireSameAsGeneral(t *testing.T, body string) (tookFastPath bool) {
	t.Helper()
	var fast, general api.CheckRequest
	if !decodeCheckFast([]byte(body), &fast) {
		return false
	}
	if err := decodeByReflection([]byte(body), &general); err != nil || !proto.Equal(&fast, &general) {
		t.Fatalf("%q\nfast:    %v\ngeneral: %v, %v", body, &fast, &general, err)
	}
	return true
}

func TestFastDecoderAgreesWithReflectionAfterAnyOneEdit(t *testing.T) {
	if !requireSameAsGeneral(t, wholeCheck) {
		t.Fatal("a call with every field does not take the fast path")
	}
	for at := range len(wholeCheck) {
		for _, text := range append(strings.Split(`",:{}[]\-+.01e `, ""), "", "\x00", "\xff", "99999999999", `"side":"",`, `"id":"",`) {
			requireSameAsGeneral(t, wholeCheck[:at]+text+wholeCheck[at:])
			requireSameAsGeneral(t, wholeCheck[:at]+text+wholeCheck[at+1:])
		}
	}
}

func FuzzFastDecoderAgrees(f *testing.F) {
	f.Add(wholeCheck)
	f.Fuzz(func(t *testing.T, body string) { requireSameAsGeneral(t, body) })
}

func BenchmarkCheckBody(b *testing.B) {
	for name, decode := range map[string]func([]byte, proto.Message) error{"fast": Decode, "reflection": decodeByReflection} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := decode([]byte(wholeCheck), &api.CheckRequest{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
