package history

import (
	"strconv"
	"strings"

	"github.com/shardwarden/shardwarden/internal/shared/tally"
)

// droppedField counts the refusals that are in no player's history.
const droppedField = "0 dropped"

// fieldOf names a count, such as "10261 enforced too_far" or "10261 enforced " for
// accepted calls. With a space and a shard after it, it names a row of refusals.
func fieldOf(verdict tally.Verdict) string {
	mode := " enforced "
	if verdict.Shadow {
		mode = " shadow "
	}
	return strconv.Itoa(int(verdict.RPCID)) + mode + verdict.Reason
}

func parseField(field string) (verdict tally.Verdict, shard string) {
	id, rest, _ := strings.Cut(field, " ")
	mode, rest, _ := strings.Cut(rest, " ")
	verdict.Reason, shard, _ = strings.Cut(rest, " ")
	number, _ := strconv.ParseInt(id, 10, 32) // a field without an id gives 0
	verdict.RPCID = int32(number)
	verdict.Shadow = mode == "shadow"
	return verdict, shard
}
