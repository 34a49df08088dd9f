package registry

import "fmt"

// Reason says why a call was refused. Reasons are stable; more may be added.
type Reason string

// The reasons, in the order in which their rules run.
const (
	InvalidCall      Reason = "invalid_call"
	Unregistered     Reason = "unregistered"
	Retired          Reason = "retired"
	WrongSide        Reason = "wrong_side"
	SenderMissing    Reason = "sender_missing"
	SenderUnexpected Reason = "sender_unexpected"
	WrongTargetType  Reason = "wrong_target_type"
	NotAuthenticated Reason = "not_authenticated"
	NotAlive         Reason = "not_alive"
	NotOwner         Reason = "not_owner"
	PositionUnknown  Reason = "position_unknown"
	TooFar           Reason = "too_far"

	// These need the store, so [Judge] never gives them.
	RateLimited      Reason = "rate_limited"
	TooManyIntervals Reason = "too_many_intervals"
	Unavailable      Reason = "unavailable"

	// These come from a local stay. Arriving waits for the player's intervals, and
	// NotHolder has ended.
	Arriving  Reason = "arriving"
	NotHolder Reason = "not_holder"
)

// Shadows reports whether a call of d is accepted in spite of reason. d may be nil.
// Shadow lets an author try out rules, so it does not waive what no tuning would
// let through: a malformed call, a retired id, a player who has left, or a player
// posing as a server.
func (d *Definition) Shadows(reason Reason) bool {
	return d != nil && d.Shadow && !d.Retired && reason != InvalidCall && reason != Unregistered && reason != NotHolder &&
		(reason != WrongSide || d.Direction != ServerToServer)
}

// Ruling is the result of the stateless rules. It keeps the facts behind a
// refusal and puts them into words only on request, so that judging allocates
// nothing.
type Ruling struct {
	// Reason is empty if the call passed.
	Reason Reason

	definition *Definition
	subject    string  // the field or party that the rule looked at
	seen       string  // what it found there
	measured   float64 // a distance, a count or an id
}

// Message explains a refusal, with the measured value beside the limit.
func (r *Ruling) Message() string {
	def := r.definition
	switch r.Reason {
	case InvalidCall:
		return r.invalidMessage()
	case Unregistered:
		return fmt.Sprintf("id %d has no definition", int32(r.measured))
	case Retired:
		return def.FullName() + " is retired"
	case WrongSide:
		return fmt.Sprintf("%s is %s, but was received on side %s", def.FullName(), def.Direction, r.seen)
	case SenderMissing:
		return def.FullName() + " needs a sender identity in multiplayer, and has none"
	case SenderUnexpected:
		return fmt.Sprintf("%s is %s, but has sender %q", def.FullName(), def.Direction, r.seen)
	case WrongTargetType:
		return fmt.Sprintf("%s needs a target of type %q; the target's type is %s", def.FullName(), def.TargetType, quoted(r.seen))
	case NotAuthenticated:
		return fmt.Sprintf("%s needs the player of sender %q; the player is %s", def.FullName(), r.subject, quoted(r.seen))
	case NotAlive:
		return def.FullName() + " needs a living sender, and sender.player.alive is not true"
	case NotOwner:
		return fmt.Sprintf("%s needs a target owned by the sender (%s); the owner is %s", def.FullName(), quoted(r.subject), quoted(r.seen))
	case PositionUnknown:
		return fmt.Sprintf("%s has max_distance %v, but %s is absent or not finite", def.FullName(), def.MaxDistance, r.subject)
	case TooFar:
		return fmt.Sprintf("%s: distance %v is above max_distance %v", def.FullName(), r.measured, def.MaxDistance)
	default:
		return ""
	}
}

func (r *Ruling) invalidMessage() string {
	switch {
	case r.subject == "side":
		return fmt.Sprintf("side must be %s or %s, not %q", Server, Client, clip(r.seen))
	case r.measured > 0:
		return fmt.Sprintf("%s has %d entries; the limit is %d", r.subject, int(r.measured), maxKinds)
	default:
		_, fault := textFault(r.seen)
		return r.subject + " " + fault
	}
}

func quoted(text string) string {
	if text == "" {
		return "absent"
	}
	return fmt.Sprintf("%q", text)
}
