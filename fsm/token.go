package fsm

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/registry"
)

// Role says what a token is for.
type Role string

// The roles.
const (
	RoleAdmin Role = "admin"
	RoleShard Role = "shard"
	RoleRead  Role = "read"
)

const (
	idLength        = 12
	maxTokenModules = 128
)

// Token is the cluster's record of a token. It holds a hash, never the token's text. It
// must not be modified.
type Token struct {
	// Hash is the SHA-256 of the text, in hex.
	Hash string `json:"hash"`
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Shard is the shard that a shard token may act as: a name, or a prefix and "*".
	Shard string `json:"shard,omitempty"`
	// Modules, if there are any, are the only ones that a shard token may register.
	Modules []string `json:"modules,omitempty"`

	Created time.Time `json:"created,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	Revoked time.Time `json:"revoked,omitzero"`
}

// ID names a token in lists and logs, and tells nothing about its text.
func (t *Token) ID() string { return t.Hash[:min(len(t.Hash), idLength)] }

func (t *Token) String() string { return fmt.Sprintf("token %s (%s)", t.Name, t.ID()) }

// Live reports whether the token is neither revoked nor expired.
func (t *Token) Live(now time.Time) bool {
	return t.Revoked.IsZero() && (t.Expires.IsZero() || now.Before(t.Expires))
}

// sameAs reports whether other repeats the request that created t. A retry comes later, so
// it may have the same lifetime but a later expiry.
func (t *Token) sameAs(other *Token) bool {
	return t.Hash == other.Hash && t.Name == other.Name && t.Role == other.Role && t.Shard == other.Shard &&
		slices.Equal(t.Modules, other.Modules) && (t.Expires.Equal(other.Expires) || t.lifetime() == other.lifetime())
}

func (t *Token) lifetime() time.Duration {
	if t.Expires.IsZero() {
		return 0
	}
	return t.Expires.Sub(t.Created)
}

// describe says what the token allows.
func (t *Token) describe() string {
	words := fmt.Sprintf("%s: %s", t, t.Role)
	if t.Shard != "" {
		words += " " + t.Shard
	}
	if len(t.Modules) > 0 {
		words += ", modules " + strings.Join(t.Modules, " ")
	}
	if !t.Expires.IsZero() {
		words += ", until " + t.Expires.Format(time.RFC3339)
	}
	return words
}

var (
	validHash = regexp.MustCompile(`^[0-9a-f]{64}$`)
	validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$`)
)

// Check returns a [*registry.Refusal] if the token is malformed.
func (t *Token) Check() error {
	switch {
	case !validHash.MatchString(t.Hash):
		return refuse(registry.InvalidArgument, "hash must be a SHA-256 in lower-case hex")
	case !validName.MatchString(t.Name):
		return refuse(registry.InvalidArgument, "name must be 1 to 64 letters, digits and . _ @ -, and start with a letter or a digit")
	case t.Role != RoleAdmin && t.Role != RoleShard && t.Role != RoleRead:
		return refuse(registry.InvalidArgument, "role must be admin, shard or read, not %.32q", t.Role)
	case t.Role == RoleShard && t.Shard == "":
		return refuse(registry.InvalidArgument, `a shard token needs shard: a name, or a prefix such as "eu-*"`)
	case t.Role != RoleShard && (t.Shard != "" || len(t.Modules) > 0):
		return refuse(registry.InvalidArgument, "only a shard token takes shard and modules")
	case strings.Contains(strings.TrimSuffix(t.Shard, "*"), "*"):
		return refuse(registry.InvalidArgument, "shard may have a * only at its end")
	case len(t.Modules) > maxTokenModules:
		return refuse(registry.LimitExceeded, "modules has %d entries; the limit is %d", len(t.Modules), maxTokenModules)
	}
	for _, module := range t.Modules {
		if module == "" {
			return refuse(registry.InvalidArgument, "modules has an empty entry")
		}
		if err := registry.CheckText("an entry of modules", module); err != nil {
			return err
		}
	}
	return registry.CheckText("shard", t.Shard)
}
