// Package explain tests the history of refusals, and abuse events, on real nodes
// with Redis and a Go client. It has only tests.
package explain
