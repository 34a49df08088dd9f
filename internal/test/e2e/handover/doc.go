// Package handover tests the hand-over protocol through the HTTP and gRPC APIs, as a
// game that does not use our clients would.
package handover
