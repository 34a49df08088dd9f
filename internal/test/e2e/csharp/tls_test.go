//go:build csharp

package csharp

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// startTLSNodes starts single nodes with good and bad certificates. It returns their
// addresses and the certificates, under the keys that the C# tests ask for.
func startTLSNodes(t *testing.T) map[string]string {
	root := x509.Certificate{Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	authority, impostor := issue(t, root, nil), issue(t, root, nil)
	good := x509.Certificate{Subject: pkix.Name{CommonName: "127.0.0.1"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	misnamed := x509.Certificate{Subject: pkix.Name{CommonName: "other.invalid"}, DNSNames: []string{"other.invalid"}}
	expired := good
	expired.NotAfter = time.Now().Add(-24 * time.Hour)
	serve := func(own *issued, chainFile string, args ...string) string {
		key := writePEM(t, "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(own.key))
		return testkit.Node(t, "tls", append(args, "--tls-cert", chainFile, "--tls-key", key)...).Address()
	}
	node := func(template x509.Certificate, args ...string) string {
		own := issue(t, template, authority)
		return serve(own, writePEM(t, "CERTIFICATE", own.Raw), args...)
	}
	root.Subject.CommonName = "intermediate"
	intermediate := issue(t, root, authority)
	chained := issue(t, good, intermediate)
	shard := issue(t, x509.Certificate{
		Subject: pkix.Name{CommonName: "shard"}, IPAddresses: []net.IP{net.ParseIP("192.0.2.1"), net.ParseIP("2001:db8::1")},
		DNSNames: []string{strings.Repeat("long.", 30) + "invalid", strings.Repeat("longer.", 30) + "invalid", "shard.invalid", "*.eu.invalid", "192.0.2.3"},
	}, authority)
	encode := base64.StdEncoding.EncodeToString
	return map[string]string{
		"tls":                 node(good),
		"expired-tls":         node(expired),
		"misnamed-tls":        node(misnamed),
		"mutual-tls":          node(good, "--tls-client-ca", writePEM(t, "CERTIFICATE", authority.Raw)),
		"chained-tls":         serve(chained, writePEM(t, "CERTIFICATE", chained.Raw, intermediate.Raw)),
		"chained-certificate": encode(chained.Raw),
		"intermediate":        encode(intermediate.Raw),
		"authority":           encode(authority.Raw),
		"impostor":            encode(impostor.Raw),
		"client-certificate":  encode(shard.Raw),
		"client-key":          rsaParameters(shard.key),
	}
}

// An issued certificate has an RSA key, since Mono cannot build a chain with other kinds.
type issued struct {
	*x509.Certificate
	key *rsa.PrivateKey
}

func issue(t *testing.T, template x509.Certificate, by *issued) *issued {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testkit.Must(t, err)
	template.NotBefore = time.Now().Add(-48 * time.Hour)
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(48 * time.Hour)
	}
	if by == nil {
		by = &issued{&template, key}
	}
	raw, err := x509.CreateCertificate(rand.Reader, &template, by.Certificate, key.Public(), by.key)
	testkit.Must(t, err)
	certificate, err := x509.ParseCertificate(raw)
	testkit.Must(t, err)
	return &issued{certificate, key}
}

func writePEM(t *testing.T, kind string, blocks ...[]byte) string {
	var content []byte
	for _, raw := range blocks {
		content = append(content, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: raw})...)
	}
	path := filepath.Join(t.TempDir(), "file.pem")
	testkit.Must(t, os.WriteFile(path, content, 0o600))
	return path
}

// rsaParameters lists the fields of .NET's RSAParameters, the only form of key that Mono reads too.
func rsaParameters(key *rsa.PrivateKey) string {
	part := func(n *big.Int, size int) string {
		return base64.StdEncoding.EncodeToString(n.FillBytes(make([]byte, size)))
	}
	whole := key.Size()
	half := whole / 2
	crt := key.Precomputed
	return strings.Join([]string{
		part(key.N, whole), part(big.NewInt(int64(key.E)), 3), part(key.D, whole),
		part(key.Primes[0], half), part(key.Primes[1], half), part(crt.Dp, half), part(crt.Dq, half), part(crt.Qinv, half),
	}, " ")
}
