package transport

import "time"

// MaxHeaderBytes bounds the headers of an HTTP request or a gRPC call.
const MaxHeaderBytes = 16 << 10

// Timeouts bound how long a client may keep an endpoint waiting.
type Timeouts struct {
	// Handshake is for a new connection, and for the headers of a request.
	Handshake time.Duration
	// Request is for an HTTP body or a gRPC message.
	Request time.Duration
	// Idle is for a reply that is not read, and for a connection that is not used.
	Idle time.Duration
}

// TimeoutsFor derives all timeouts from that of a handshake.
func TimeoutsFor(handshake time.Duration) Timeouts {
	return Timeouts{Handshake: handshake, Request: 6 * handshake, Idle: 12 * handshake}
}
