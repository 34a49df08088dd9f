// Package secret turns a cluster secret into mutual TLS between its holders.
//
// The secret is the seed of a certificate authority's key. Every holder derives
// the same authority and issues itself a certificate, in memory. The rest is
// ordinary TLS 1.3: each side verifies the other against that authority.
package secret

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// ServerName is in every holder's certificate. A client that asks for this name in
// its handshake gets the cluster secret's TLS. No real host can have the name.
const ServerName = "cluster.shardwarden.invalid"

const (
	maxSecrets = 4
	// Whoever has seen a handshake can test guesses offline, so a secret must be
	// random. These limits only catch one that obviously is not.
	minLength        = 32
	minDistinctBytes = 8
	// A secret whose first prefixLength bytes occur again is a repeated pattern.
	prefixLength = 8
)

// New returns a random secret.
func New() string { return "sws_" + rand.Text() + rand.Text() }

// parse takes a secret from each line that is neither empty nor a # comment. Its
// errors never contain a secret.
func parse(text string) (secrets []string, _ error) {
	for number, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if weak(line) {
			return nil, fmt.Errorf("line %d is too weak for a secret, which is at least %d random characters without spaces; "+
				"make one with: shardwarden secret new", number+1, minLength)
		}
		secrets = append(secrets, line)
	}
	switch {
	case len(secrets) == 0:
		return nil, errors.New("it holds no secret; make one with: shardwarden secret new")
	case len(secrets) > maxSecrets:
		return nil, fmt.Errorf("it holds %d secrets; the limit is %d", len(secrets), maxSecrets)
	default:
		return secrets, nil
	}
}

func weak(secret string) bool {
	distinct := len(slices.Compact(slices.Sorted(slices.Values([]byte(secret)))))
	return len(secret) < minLength || distinct < minDistinctBytes || strings.ContainsAny(secret, " \t") ||
		strings.Contains(secret[1:], secret[:prefixLength])
}

type authority struct {
	certificate *x509.Certificate
	key         ed25519.PrivateKey
}

func derive(secret string) (authority, error) {
	seed, err := hkdf.Key(sha256.New, []byte(secret), nil, "shardwarden cluster authority 1", ed25519.SeedSize)
	if err != nil {
		return authority{}, err
	}
	a := authority{key: ed25519.NewKeyFromSeed(seed)}
	a.certificate = &x509.Certificate{
		Subject: pkix.Name{CommonName: "Shardwarden cluster"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	a.certificate, err = a.sign(a.certificate, a.key)
	return a, err
}

// issue makes a certificate for either end of a connection.
func (a authority) issue() (tls.Certificate, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := a.sign(&x509.Certificate{
		DNSNames: []string{ServerName}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, key)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}, nil
}

func (a authority) sign(template *x509.Certificate, holder ed25519.PrivateKey) (*x509.Certificate, error) {
	// Valid by any clock, however wrong. Trust ends with the secret, not with a date.
	template.NotBefore = time.Date(1950, 1, 1, 0, 0, 0, 0, time.UTC)
	template.NotAfter = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, holder.Public(), a.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}
