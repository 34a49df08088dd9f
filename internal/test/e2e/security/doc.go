// Package security tests tokens, the cluster secret, TLS and the bounds on clients,
// through the doors of real nodes.
package security
