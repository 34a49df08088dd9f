package httpapi

import (
	"bytes"
	"errors"
	"io"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
)

// readStart reads as much of the body as needs no reservation: all of a small body, or
// one byte more than [limits.SmallBytes] of a large one.
func (e *exchange) readStart() error {
	expected := int(min(max(e.r.ContentLength, 0), limits.SmallBytes))
	buffer := bytes.NewBuffer(make([]byte, 0, expected+bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(e.r.Body, limits.SmallBytes+1)); err != nil {
		return errUnreadable(err)
	}
	e.body = buffer.Bytes()
	e.bodyComplete = len(e.body) <= limits.SmallBytes
	return nil
}

// readRest reads the body to its end, and grows share as the bytes arrive. So a client
// that only declares a large body holds no memory.
func (e *exchange) readRest(share limits.Share, limit int, errTooLarge func() error) error {
	if e.r.ContentLength > int64(limit) {
		return errTooLarge()
	}
	maxSize := limit + 1 // one byte more, to find the end
	if e.r.ContentLength >= 0 {
		maxSize = int(e.r.ContentLength) + 1
	}
	e.bodyShare = share
	for len(e.body) < maxSize {
		if len(e.body) == cap(e.body) {
			if err := e.growBody(maxSize); err != nil {
				return err
			}
		}
		size, err := e.r.Body.Read(e.body[len(e.body):cap(e.body)])
		e.body = e.body[:len(e.body)+size]
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return errUnreadable(err)
		}
	}
	if len(e.body) > limit {
		return errTooLarge()
	}
	e.bodyComplete = true
	return nil
}

// growBody doubles the capacity of the body, up to maxSize.
func (e *exchange) growBody(maxSize int) error {
	size := max(2*len(e.body), limits.SmallBytes)
	if size >= maxSize-1 { // do not copy it all again for the last byte
		size = maxSize
	}
	if err := e.bodyShare.Grow(e.r.Context(), size); err != nil {
		return err
	}
	e.body = append(make([]byte, 0, size), e.body...)
	return nil
}

func errUnreadable(cause error) error {
	return api.Errorf(api.CodeInvalidArgument, "the body cannot be read: %v", cause)
}
