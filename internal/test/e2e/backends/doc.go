// Package backends tests real nodes against the ways in which Redis and NATS are deployed
// (passwords, ACLs, TLS, Sentinel, clusters), and against their outages.
package backends
