// Package security tests tokens, the cluster secret, TLS and the bounds on clients,
// through the HTTP, gRPC and NATS endpoints of real nodes.
package security
