package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/shardwarden/shardwarden/fsm"
)

// TokenPrefix lets people, scanners and our own log recognize a token.
const TokenPrefix = "swt_"

const minTokenLength, maxTokenLength = len(TokenPrefix) + 26, 128

// NewToken returns the text of a new token. It holds 130 random bits, so a plain
// hash is as good as a slow one.
func NewToken() string { return TokenPrefix + rand.Text() }

// WellFormed reports whether text could be a token.
func WellFormed(text string) bool {
	return strings.HasPrefix(text, TokenPrefix) && len(text) >= minTokenLength && len(text) <= maxTokenLength
}

// Hash returns a token's text as the cluster stores it.
func Hash(text string) string {
	sum := sumOf(text)
	return hex.EncodeToString(sum[:])
}

// ID returns the id that the cluster gives a token.
func ID(text string) string { return (&fsm.Token{Hash: Hash(text)}).ID() }

func sumOf(text string) [sha256.Size]byte {
	var scratch [maxTokenLength]byte // avoids an allocation
	return sha256.Sum256(append(scratch[:0], text...))
}

// Bearer returns the token in an Authorization header. A header of another scheme is
// returned whole, so that it fails as a malformed token and not as a missing one.
func Bearer(header string) string {
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return header
}
