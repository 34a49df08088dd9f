// Package backends holds tests that run real nodes against Redis and NATS as
// people deploy them, and then take those servers away.
package backends
