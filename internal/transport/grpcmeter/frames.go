package grpcmeter

import "encoding/binary"

// Sizes, frame types and a flag of HTTP/2, from RFC 9113.
const (
	prefaceBytes     = 24
	frameHeaderBytes = 9

	dataFrame    = 0
	headersFrame = 1
	resetFrame   = 3

	endStreamFlag = 1
)

// A frameHeader holds a length (3 bytes), a type, flags and a stream id (4 bytes).
type frameHeader [frameHeaderBytes]byte

func (h *frameHeader) length() int      { return int(binary.BigEndian.Uint32(h[:]) >> 8) }
func (h *frameHeader) kind() byte       { return h[3] }
func (h *frameHeader) flags() byte      { return h[4] }
func (h *frameHeader) streamID() uint32 { return binary.BigEndian.Uint32(h[5:]) &^ (1 << 31) }

// endsCall reports whether a frame that the server writes is the last of its call.
func (h *frameHeader) endsCall() bool {
	return h.kind() == resetFrame || (h.kind() == headersFrame && h.flags()&endStreamFlag != 0)
}

// A frameScanner finds the frame headers in one direction of a connection. It validates
// nothing: grpc-go closes a connection that breaks the protocol.
type frameScanner struct {
	header      frameHeader
	headerRead  int
	payloadLeft int
}

// remaining returns how many bytes are left of the current header or payload.
func (s *frameScanner) remaining() int {
	if s.payloadLeft > 0 {
		return s.payloadLeft
	}
	return frameHeaderBytes - s.headerRead
}

// consume takes at most the remaining bytes, and reports whether they completed a header.
func (s *frameScanner) consume(data []byte) bool {
	if s.payloadLeft > 0 {
		s.payloadLeft -= len(data)
		return false
	}
	s.headerRead += copy(s.header[s.headerRead:], data)
	if s.headerRead < frameHeaderBytes {
		return false
	}
	s.headerRead = 0
	s.payloadLeft = s.header.length()
	return true
}
