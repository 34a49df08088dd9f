package redisconn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
)

// mismatchTimeout bounds each connection of tlsMismatch.
const mismatchTimeout = time.Second

//nolint:nilnil // no configuration means no TLS
func (c Config) tls(wanted bool) (*tls.Config, error) {
	if !wanted {
		if c.CAFile != "" || c.CertFile != "" || c.KeyFile != "" {
			return nil, errors.New("certificates for Redis need a URL that starts with rediss://")
		}
		return nil, nil
	}
	// With no ServerName, each server is checked against the name it is dialled by.
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", c.CAFile)
		}
	}
	if c.CertFile != "" || c.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("the client certificate for Redis: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// newDialer is go-redis's dialer, except that a server which is dialled by its IP address may
// have a certificate for a host name in the URL. Hosted clusters announce IP addresses that
// their certificates lack.
func newDialer(addresses []string, config *tls.Config, timeout time.Duration) redis.DialHook {
	dialWith := func(config *tls.Config) redis.DialHook {
		return redis.NewDialer(&redis.Options{DialTimeout: timeout, TLSConfig: config})
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialWith(config)(ctx, network, address)
		mismatch, ok := errors.AsType[x509.HostnameError](err)
		if !ok || net.ParseIP(mismatch.Host) == nil {
			return conn, err
		}
		for _, named := range addresses {
			host, _, _ := net.SplitHostPort(named)
			if mismatch.Certificate.VerifyHostname(host) == nil {
				byName := config.Clone()
				byName.ServerName = host
				return dialWith(byName)(ctx, network, address)
			}
		}
		return nil, err
	}
}

// tlsMismatch is for a server that has hung up or kept silent. That is how one that is starting
// looks through a proxy, but also one that disagrees with the URL about TLS. It returns an error
// in the second case. It sends no password.
func tlsMismatch(ctx context.Context, options *redis.UniversalOptions) error {
	address := options.Addrs[0]
	if options.TLSConfig == nil {
		err := firstReply(ctx, address, &tls.Config{MinVersion: tls.VersionTLS12}, "PING\r\n")
		_, hasCertificate := errors.AsType[*tls.CertificateVerificationError](err)
		if err == nil || hasCertificate || isAlert(err) {
			return errors.New("it speaks TLS; start the URL with rediss://")
		}
		return nil
	}
	// A write could hide the alert with which a server turns down the client's certificate.
	if err := firstReply(ctx, address, options.TLSConfig, ""); isAlert(err) {
		return err
	}
	if firstReply(ctx, address, nil, "PING\r\n") == nil {
		return errors.New("it does not speak TLS; start the URL with redis://")
	}
	return nil
}

func isAlert(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "remote error"
}

// firstReply sends a request on a new connection, and returns nil if Redis answers anything.
func firstReply(ctx context.Context, address string, config *tls.Config, request string) error {
	ctx, cancel := context.WithTimeout(ctx, mismatchTimeout)
	defer cancel()
	conn, err := redis.NewDialer(&redis.Options{TLSConfig: config})(ctx, "tcp", address)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() }) // this also ends the read
	if _, err := conn.Write([]byte(request)); err != nil {
		return err
	}
	var kind [1]byte
	if _, err := conn.Read(kind[:]); err != nil {
		return err
	}
	if kind[0] != '+' && kind[0] != '-' {
		return errors.New("the reply is not Redis's")
	}
	return nil
}
