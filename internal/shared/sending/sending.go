// Package sending has the rules for which messages may be sent. A node judges every message by
// them. So does the Go client, because it delivers some messages in process. Its functions are pure.
package sending

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	// MaxList bounds the messages of a send, the returns of a hand-back, the
	// deliveries of a reply, and each list in a message.
	MaxList = 4096
	// MaxTargets bounds the targets of all messages in one request.
	MaxTargets = 65536
	// MaxHops is how often a message may be handed back.
	MaxHops = 8
	// MaxPayload is the most bytes in a payload.
	MaxPayload = 64 << 10

	maxTTL = 24 * time.Hour
)

// The reasons that only a message can have.
const (
	InvalidMessage registry.Reason = "invalid_message"
	WrongDirection registry.Reason = "wrong_direction"
)

// Judge returns why a message may not be sent, or an empty reason if it may. def is the
// definition of its RPC id, or nil. The call that a message relays is not judged here.
func Judge(def *registry.Definition, message *api.Message) (_ registry.Reason, why string) {
	if err := validate(message); err != nil {
		return InvalidMessage, err.Error()
	}
	switch {
	case def == nil:
		return registry.Unregistered, fmt.Sprintf("id %d has no definition", message.GetRpcId())
	case def.Retired:
		return registry.Retired, def.FullName() + " is retired"
	}
	if rule := brokenDirectionRule(def, message); rule != "" {
		return WrongDirection, fmt.Sprintf("%s is %s, %s", def.FullName(), def.Direction, rule)
	}
	return "", ""
}

// brokenDirectionRule returns the end of a sentence about the RPC, or "" if no rule is broken.
func brokenDirectionRule(def *registry.Definition, message *api.Message) string {
	fromClient := def.Direction == registry.ClientToServer
	switch {
	case fromClient && !def.Relay:
		return "and may be passed on only with relay: true"
	case message.GetEveryone() && def.Direction != registry.ServerToAllClients:
		return "and only server_to_all_clients may go to everyone"
	case len(message.GetShards()) > 0 && (fromClient || def.Direction == registry.ServerToClient):
		return "so its targets must be identities"
	case fromClient && message.GetCall().GetSender().GetIdentity() == "":
		return "so the message needs the call that it passes on, with sender.identity"
	case !fromClient && message.GetCall() != nil:
		return "so there is no call to pass on"
	default:
		return ""
	}
}

func validate(message *api.Message) error {
	longestForm := max(len(message.GetPayload()), len(message.GetText()), len(message.GetJson()))
	ttl := message.GetTtlMs()
	called := message.GetCall().GetRpcId()
	switch {
	case longestForm < PayloadSize(message):
		return errors.New("only one of payload, text and json may be given")
	case PayloadSize(message) > MaxPayload:
		return fmt.Errorf("the payload has %d bytes; the limit is %d", PayloadSize(message), MaxPayload)
	case !utf8.ValidString(message.GetText()):
		return errors.New("text is not valid UTF-8")
	case message.GetJson() != "" && !jsontext.Value(message.GetJson()).IsValid():
		return errors.New("json is not one valid JSON value, or has a name twice")
	case tooDeep(message.GetJson()):
		return fmt.Errorf("json is past the limit of nesting, %d", registry.MaxNesting)
	case message.GetHops() < 0 || message.GetHops() > MaxHops:
		return fmt.Errorf("hops must be from 0 to %d, not %d", MaxHops, message.GetHops())
	case ttl < 0 || int64(ttl) > maxTTL.Milliseconds():
		return fmt.Errorf("ttl_ms must be from 1 to %d, not %d", maxTTL.Milliseconds(), ttl)
	case !HasTarget(message):
		return errors.New("it has no target: give identities, shards or everyone")
	case called != 0 && called != message.GetRpcId():
		return fmt.Errorf("rpc_id is %d, but call.rpc_id is %d", message.GetRpcId(), called)
	}
	return cmp.Or(
		registry.CheckText("type", message.GetType()), registry.CheckText("connection", message.GetConnection()),
		registry.CheckText("call.sender.identity", message.GetCall().GetSender().GetIdentity()),
		CheckNames("identities", message.GetIdentities()), CheckNames("exclude_identities", message.GetExcludeIdentities()),
		CheckNames("shards", message.GetShards()), CheckNames("exclude_shards", message.GetExcludeShards()))
}

// tooDeep protects shards that read over HTTP. If their parser refused one value, they could
// not read the reply's cursor either, and their whole inbox would be stuck.
func tooDeep(value string) bool {
	if strings.Count(value, "[")+strings.Count(value, "{") <= registry.MaxNesting {
		return false
	}
	tokens := jsontext.NewDecoder(strings.NewReader(value))
	for tokens.StackDepth() <= registry.MaxNesting {
		if _, err := tokens.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// CheckNames validates a list of identities or shards.
func CheckNames(field string, names []string) error {
	if len(names) > MaxList {
		return fmt.Errorf("%s has %d entries; the limit is %d", field, len(names), MaxList)
	}
	for _, name := range names {
		if name == "" {
			return fmt.Errorf("%s has an empty entry", field)
		}
		if registry.CheckText("", name) != nil { // builds the field's name only for an error
			return registry.CheckText("an entry of "+field, name)
		}
	}
	return nil
}

// HasTarget reports whether a message is addressed to anyone.
func HasTarget(message *api.Message) bool {
	return len(message.GetIdentities()) > 0 || len(message.GetShards()) > 0 || message.GetEveryone()
}

// PayloadSize returns the bytes of the payload, in whichever form it is.
func PayloadSize(message *api.Message) int {
	return len(message.GetPayload()) + len(message.GetText()) + len(message.GetJson())
}

// Distinct returns names in their order, without repeats and without the excluded ones.
func Distinct(names, excluded []string) []string {
	if len(names) == 0 || len(names)+len(excluded) == 1 {
		return names
	}
	skip := make(map[string]bool, len(names)+len(excluded))
	for _, name := range excluded {
		skip[name] = true
	}
	kept := make([]string, 0, len(names))
	for _, name := range names {
		if !skip[name] {
			skip[name] = true
			kept = append(kept, name)
		}
	}
	return kept
}
