package backends

import (
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func TestDoctorFailsWhenTheServerChangesUnderANode(t *testing.T) {
	t.Parallel()
	var current atomic.Pointer[rewrite]
	current.Store(new(greetAs("7.0.0")))
	s := start(t, "n1", "--redis", imitate(t, testkit.Redis(t), func(command []string) []string { return (*current.Load())(command) }))
	s.wantDoctor(0, "ok +redis")
	for cause, change := range map[string]rewrite{
		"version 6.2.14": greetAs("6.2.14"), "Dragonfly": refuseUndeclaredKeys, "across slots; restart the node": refuseCrossSlot,
	} {
		current.Store(&change)
		s.wantDoctor(1, "fail +redis +n1 cannot use it: .*"+cause)
	}
}

func TestDoctorWarnsOfLastingCooldownsWithoutPersistence(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t)
	s := start(t, "n1", "--redis", server.URL())
	s.wantDoctor(0, "ok +redis")
	lasting := strings.Replace(manifest, `"min_interval_ms"`, `"survives_disconnect": true, "min_interval_ms"`, 1)
	lasting = strings.NewReplacer("Mod", "Daily", "24173", "24174").Replace(lasting)
	testkit.Must(t, s.post("/v1/registry/apply", lasting, new(any)))
	s.wantDoctor(0, "warn +redis +it has no persistence.*survives_disconnect")
	configure(t, []*rig.Redis{server}, "appendonly", "yes")
	s.wantDoctor(0, "ok +redis")
}

// refuseCrossSlot refuses a script whose keys have more than one hash tag.
func refuseCrossSlot(command []string) []string {
	if !strings.HasPrefix(command[0], "EVAL") {
		return command
	}
	count, _ := strconv.Atoi(command[2])
	tags := map[string]bool{}
	for _, key := range command[3 : 3+count] {
		tags[regexp.MustCompile(`\{.*?\}`).FindString(key)] = true
	}
	if len(tags) > 1 {
		return []string{"EVAL", `return redis.error_reply("CROSSSLOT Keys in request don't hash to the same slot")`, "0"}
	}
	return command
}
