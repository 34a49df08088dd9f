package grpcapi

import "encoding/binary"

// These are from RFC 9113.
const (
	prefaceBytes     = 24
	frameHeaderBytes = 9

	dataFrame    = 0
	headersFrame = 1
	resetFrame   = 3
	endStream    = 1
)

// A frame is the header of an HTTP/2 frame.
type frame [frameHeaderBytes]byte

func (f *frame) length() int    { return int(binary.BigEndian.Uint32(f[:]) >> 8) }
func (f *frame) kind() byte     { return f[3] }
func (f *frame) stream() uint32 { return binary.BigEndian.Uint32(f[5:]) &^ (1 << 31) }

// endsCall is for a frame that the server writes.
func (f *frame) endsCall() bool {
	return f.kind() == resetFrame || (f.kind() == headersFrame && f[4]&endStream != 0)
}

// frames follows one direction of a connection from header to header. It judges
// nothing: gRPC closes a connection that breaks the protocol.
type frames struct {
	latest       frame
	filled, skip int
}

// step is how many bytes end the current header or payload.
func (s *frames) step() int {
	if s.skip > 0 {
		return s.skip
	}
	return frameHeaderBytes - s.filled
}

// advance takes at most a step, and reports whether that completed a header.
func (s *frames) advance(data []byte) bool {
	if s.skip > 0 {
		s.skip -= len(data)
		return false
	}
	if s.filled += copy(s.latest[s.filled:], data); s.filled < frameHeaderBytes {
		return false
	}
	s.filled, s.skip = 0, s.latest.length()
	return true
}
