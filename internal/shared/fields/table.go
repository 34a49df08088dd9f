package fields

import "math"

// table has a row for each field of a definition but its module. Rules are printed in
// this order.
var table = []Field{
	{Name: "name", Identity: true},
	{Name: "id", Identity: true},
	{Name: "renamed_from", Identity: true},
	{Name: "direction", Sentence: "Goes {}"},
	{
		Name:        "retired",
		Description: "The id stays taken, and its calls are refused.",
		Label:       "retired",
	},
	{
		Name:        "shadow",
		Description: "The rules are judged, logged and counted, but refuse nothing.",
		Label:       "shadow",
	},
	{
		Name:        "target_type",
		Description: "Must be among the target's kinds, in any letter case.",
		Label:       "target {}",
		Sentence:    "The target is of kind {}",
	},
	{
		Name:        "require_authenticated_sender",
		AboutSender: true,
		Description: "The sender's player must have the sender's identity.",
		Label:       "authenticated",
		Sentence:    "The sender is a connected player",
	},
	{
		Name:        "require_alive_sender",
		AboutSender: true,
		Description: "The sender's player must be alive.",
		Label:       "alive",
		Sentence:    "The sender is alive",
	},
	{
		Name:        "require_target_ownership",
		AboutSender: true,
		Description: "The target must be the sender, or be carried by the sender.",
		Label:       "owner",
		Sentence:    "The sender owns the target",
	},
	{
		Name:        "max_distance",
		AboutSender: true,
		Description: "How far the sender may be from the target.",
		Label:       "within {}",
		Sentence:    "The target is no further away than {}",
	},
	{
		Name:        "min_interval_ms",
		AboutSender: true,
		Max:         MaxIntervalMS,
		Description: "The least time between accepted calls.",
		Label:       "every {}",
		Sentence:    "One call in {} for each player",
	},
	{
		Name:        "burst",
		AboutSender: true,
		Default:     1,
		Max:         MaxBurst,
		Description: "Calls that may come at once. min_interval_ms is then their average spacing.",
		Label:       "burst {}",
		Sentence:    "Up to {} calls may come at once",
	},
	{
		Name:        "tolerance_ms",
		Format:      2,
		AboutSender: true,
		Max:         MaxIntervalMS - 1,
		Description: "A call may come this much early; the time is added to the next interval. It must be below min_interval_ms.",
		Label:       "tolerance {}",
		Sentence:    "A call may come {} early, which lengthens the next interval",
	},
	{
		Name:        "authority",
		Format:      2,
		AboutSender: true,
		Values:      []string{"holder", "cluster"},
		Description: "Who decides the rate rule: the shard that holds the player, if the stay is local, or always the cluster. survives_disconnect implies cluster.",
		Label:       "authority {}",
		Sentence:    "The cluster decides the interval, never the shard that holds the player",
	},
	{
		Name:        "rate_scope",
		AboutSender: true,
		Values:      []string{"target", "identity", "shard_target"},
		Description: "Which calls of one identity share an interval.",
		Label:       "per {}",
	},
	{
		Name:        "survives_disconnect",
		AboutSender: true,
		Description: "Open intervals outlast disconnects and mission finishes.",
		Label:       "survives disconnect",
		Sentence:    "Leaving does not reset the interval",
	},
	{
		Name:        "relay",
		AboutSender: true,
		Description: "An accepted call may be passed on to other players.",
		Label:       "relay",
		Sentence:    "An accepted call may be passed on to other players",
	},
}

// The limits that both the JSON Schema and package registry enforce.
const (
	MaxIntervalMS = math.MaxInt32
	MaxBurst      = 1000
)
