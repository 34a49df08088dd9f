// Package certs makes TLS settings from the operator's own files.
package certs

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/shardwarden/shardwarden/internal/auth/secret"
)

// Files are PEM files: one side's certificate and key, and the certificates by
// which it verifies the other side. Any may be empty.
type Files struct {
	Cert, Key, CA string
}

// Server returns the settings of a server. It asks clients for a certificate only if there is a CA.
func (f Files) Server() (*tls.Config, error) {
	if f.Cert == "" {
		return nil, errors.New("a server needs a certificate")
	}
	config, err := f.Client()
	if err == nil && f.CA != "" {
		config.ClientCAs = config.RootCAs
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config, err
}

// Client returns the settings of a client. It trusts the system's certificates if there is no CA.
func (f Files) Client() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if (f.Cert == "") != (f.Key == "") {
		return nil, errors.New("a certificate and its key must be given together")
	}
	if f.Cert != "" {
		pair, err := f.pair()
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if f.CA != "" {
		text, err := secret.ReadFile(f.CA)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(text)) {
			return nil, fmt.Errorf("%s holds no PEM certificate", f.CA)
		}
	}
	return config, nil
}

func (f Files) pair() (tls.Certificate, error) {
	cert, certErr := secret.ReadFile(f.Cert)
	key, keyErr := secret.ReadFile(f.Key)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	if err != nil {
		return pair, fmt.Errorf("%s and %s: %w", f.Cert, f.Key, err)
	}
	return pair, nil
}
