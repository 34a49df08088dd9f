// Package handover tests the hand-over protocol through the HTTP and gRPC APIs, as a
// client of its own would use it.
package handover
