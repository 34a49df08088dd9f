package registry

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/shardwarden/shardwarden/internal/shared/fields"
)

// Direction says who sends an RPC and who receives it.
type Direction string

// The directions. A manifest may spell them in any letter case.
const (
	ClientToServer     Direction = "client_to_server"
	ServerToClient     Direction = "server_to_client"
	ServerToAllClients Direction = "server_to_all_clients"
	ServerToServer     Direction = "server_to_server"
)

// Known reports whether this version has rules for d.
func (d Direction) Known() bool {
	return d == ClientToServer || d == ServerToClient || d == ServerToAllClients || d == ServerToServer
}

// RateScope says which calls of one identity and RPC share an interval.
type RateScope string

// The scopes. [ScopeTarget] is the default, which the registry stores as "".
const (
	ScopeTarget      RateScope = "target"
	ScopeIdentity    RateScope = "identity"
	ScopeShardTarget RateScope = "shard_target"
)

// Authority says who decides a definition's rate rule.
type Authority string

// The authorities. The default is [AuthorityHolder], or [AuthorityCluster] for a
// definition with SurvivesDisconnect. The registry stores the default as "".
const (
	// AuthorityHolder lets the shard that holds the player decide, if the stay is local.
	AuthorityHolder Authority = "holder"
	// AuthorityCluster has the store decide every call.
	AuthorityCluster Authority = "cluster"
)

// Definition is a registered RPC and the rules for receiving it.
//
// Its JSON form is stored, and hashed into fingerprints. So the fields keep their order,
// and a new one goes at the end and is omitted when it is zero. Each field also has a row
// in the table of internal/shared/fields.
type Definition struct {
	// Module is filled in by the registry. Inside a [Module] it is ignored.
	Module    string    `json:"-"`
	Name      string    `json:"name"`
	ID        int32     `json:"id"`
	Direction Direction `json:"direction"`

	TargetType                 string  `json:"target_type,omitempty"`
	RequireAuthenticatedSender bool    `json:"require_authenticated_sender,omitempty"`
	RequireAliveSender         bool    `json:"require_alive_sender,omitempty"`
	RequireTargetOwnership     bool    `json:"require_target_ownership,omitempty"`
	MinIntervalMS              int64   `json:"min_interval_ms,omitempty"`
	MaxDistance                float64 `json:"max_distance,omitempty"`
	// SurvivesDisconnect keeps open intervals through disconnects and mission
	// finishes.
	SurvivesDisconnect bool `json:"survives_disconnect,omitempty"`
	// Relay lets an accepted call be passed on to other players.
	Relay bool `json:"relay,omitempty"`
	// Shadow tries the rules out: a call that breaks one is logged and counted, but
	// accepted. [Definition.Shadows] has the exceptions.
	Shadow bool `json:"shadow,omitempty"`
	// Burst is how many calls may come at once; MinIntervalMS is then their average
	// spacing. The default is 1, which the registry stores as 0.
	Burst     int32     `json:"burst,omitempty"`
	RateScope RateScope `json:"rate_scope,omitempty"`
	// Authority is implied by SurvivesDisconnect, and is then empty. To learn who
	// decides, call [Definition.ClusterDecides].
	Authority Authority `json:"authority,omitempty"`
	// ToleranceMS lets a call come that much early, and adds the time to the next
	// interval. It must be below MinIntervalMS.
	ToleranceMS int64 `json:"tolerance_ms,omitempty"`
	// Retired refuses every call, and keeps the id from being used again.
	Retired bool `json:"retired,omitempty"`
	// RenamedFrom is the name under which an earlier version registered this id, or
	// several names with commas between them. It only permits the rename, and the
	// registry does not store it.
	RenamedFrom string `json:"renamed_from,omitempty"`
}

// definitionFields is the table of fields, in the order of the struct. Messages list
// fields in this order, and the audit trail stores such messages.
var definitionFields = slices.SortedFunc(slices.Values(fields.Of[Definition]()), func(a, b fields.Accessor[Definition]) int {
	return slices.Compare(a.StructField.Index, b.StructField.Index)
})

// FullName returns "Module.Name".
func (d *Definition) FullName() string {
	return d.Module + "." + d.Name
}

// ClusterDecides reports whether the store decides the rate rule even for a local stay.
func (d *Definition) ClusterDecides() bool {
	return d.SurvivesDisconnect || d.Authority == AuthorityCluster
}

// impliedAuthority is the authority of a definition that names none.
func (d *Definition) impliedAuthority() Authority {
	if d.SurvivesDisconnect {
		return AuthorityCluster
	}
	return AuthorityHolder
}

// normalized returns a copy in canonical form, so that definitions that mean the same
// are equal: enums are in lower case, and defaults are zero.
func (d *Definition) normalized(module string) *Definition {
	out := *d
	out.Module = module
	out.Direction = Direction(strings.ToLower(string(d.Direction)))
	if out.MaxDistance == 0 {
		out.MaxDistance = 0 // not -0
	}
	if out.Burst == 1 {
		out.Burst = 0
	}
	out.RateScope = RateScope(strings.ToLower(string(d.RateScope)))
	if out.RateScope == ScopeTarget {
		out.RateScope = ""
	}
	out.Authority = Authority(strings.ToLower(string(d.Authority)))
	if out.Authority == d.impliedAuthority() {
		out.Authority = ""
	}
	return &out
}

// withDefaults returns a copy with its defaults spelled out.
func (d *Definition) withDefaults() *Definition {
	out := *d
	out.Burst = max(d.Burst, 1)
	out.RateScope = cmp.Or(d.RateScope, ScopeTarget)
	out.Authority = cmp.Or(d.Authority, d.impliedAuthority())
	return &out
}

// validate expects a normalized definition.
func (d *Definition) validate() problems {
	var found problems
	found.name("name", d.Name)
	if d.ID <= 0 {
		found.add(InvalidArgument, "id", "must be positive, not %d", d.ID)
	}
	if !d.Direction.Known() {
		found.add(InvalidArgument, "direction", "must be %s, %s, %s or %s, not %q",
			ClientToServer, ServerToClient, ServerToAllClients, ServerToServer, truncate(string(d.Direction)))
	}
	found.text("renamed_from", d.RenamedFrom)
	found.text("target_type", d.TargetType)
	if d.MinIntervalMS < 0 {
		found.add(InvalidArgument, "min_interval_ms", "must not be negative, and is %d", d.MinIntervalMS)
	}
	if d.MinIntervalMS > fields.MaxIntervalMS {
		found.add(LimitExceeded, "min_interval_ms", "is %d; the limit is %d", d.MinIntervalMS, fields.MaxIntervalMS)
	}
	if d.MaxDistance < 0 || !finite(d.MaxDistance) {
		found.add(InvalidArgument, "max_distance", "must be finite and not negative, and is %v", d.MaxDistance)
	}
	if d.Burst < 0 || d.Burst > fields.MaxBurst {
		found.add(InvalidArgument, "burst", "must be from 1 to %d, not %d", fields.MaxBurst, d.Burst)
	}
	if d.RateScope != "" && d.RateScope != ScopeIdentity && d.RateScope != ScopeShardTarget {
		found.add(InvalidArgument, "rate_scope", "must be %s, %s or %s, not %q", ScopeTarget, ScopeIdentity, ScopeShardTarget, truncate(string(d.RateScope)))
	}
	switch d.Authority {
	case "", AuthorityCluster:
	case AuthorityHolder: // normalized keeps it only where it is not the default
		found.add(InvalidArgument, "authority", "cannot be %s with survives_disconnect: only the cluster keeps an interval through a disconnect", AuthorityHolder)
	default:
		found.add(InvalidArgument, "authority", "must be %s or %s, not %q", AuthorityHolder, AuthorityCluster, truncate(string(d.Authority)))
	}
	if d.ToleranceMS < 0 {
		found.add(InvalidArgument, "tolerance_ms", "must not be negative, and is %d", d.ToleranceMS)
	}
	if d.ToleranceMS > 0 && d.ToleranceMS >= d.MinIntervalMS {
		found.add(InvalidArgument, "tolerance_ms", "is %d, and must be below min_interval_ms, which is %d", d.ToleranceMS, d.MinIntervalMS)
	}
	if d.Direction.Known() && d.Direction != ClientToServer {
		for i := range definitionFields {
			if field := &definitionFields[i]; field.AboutSender && field.IsSet(d) {
				found.add(InvalidArgument, field.Name, "needs direction %s, not %s", ClientToServer, d.Direction)
			}
		}
	}
	return found
}

// differences names the fields in which other differs from d, and gives both values of
// each. Both definitions must be normalized.
func (d *Definition) differences(other *Definition) (names []string, detail string) {
	var parts []string
	if d.Name != other.Name {
		names = append(names, "name")
		parts = append(parts, fmt.Sprintf("name %q -> %q", d.Name, other.Name))
	}
	before, after := d.withDefaults(), other.withDefaults()
	for i := range definitionFields {
		field := &definitionFields[i]
		// If neither sets a field, its default can still differ, by following another
		// field. That is not reported.
		if field.Identity || !field.IsSet(d) && !field.IsSet(other) {
			continue
		}
		old, next := field.In(before), field.In(after)
		if !old.Equal(next) {
			names = append(names, field.Name)
			parts = append(parts, fmt.Sprintf("%s %#v -> %#v", field.Name, old.Interface(), next.Interface()))
		}
	}
	return names, strings.Join(parts, ", ")
}

func finite(x float64) bool {
	return math.Abs(x) <= math.MaxFloat64
}
