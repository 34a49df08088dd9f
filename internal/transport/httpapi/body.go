package httpapi

import (
	"bytes"
	"errors"
	"io"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
	"github.com/shardwarden/shardwarden/registry"
)

// admitByBody returns the body of a caller that it has admitted. A token early in
// the body counts before the rest is read, as one in a header does.
func (e *exchange) admitByBody() ([]byte, error) {
	head, err := e.readHead()
	if err != nil {
		return nil, err
	}
	whole, token := len(head) <= limits.SmallBytes, e.headerToken()
	if token == "" && e.NeedsTokens && !e.peer().HoldsSecret {
		token, err = wirejson.Token(head)
		if token == "" && !whole {
			if head, err = e.readRest(head, e.Memory.Strangers.Share(access.Origin(e.peer())), registry.MaxDocumentBytes, wirejson.ErrTooLarge); err == nil {
				token, err = wirejson.Token(head)
			}
			whole = true
		}
	}
	if err == nil {
		err = e.admit(token)
	}
	if err != nil || whole {
		return head, err
	}
	return e.readRest(head, e.Memory.Bodies.Share(e.caller.ID()), registry.MaxDocumentBytes, wirejson.ErrTooLarge)
}

// readRest takes memory from a share as the body arrives, so a length that is only
// declared holds none.
func (e *exchange) readRest(body []byte, share limits.Share, limit int, tooLarge func() error) ([]byte, error) {
	most := limit + 1 // room to find the end
	if e.r.ContentLength > int64(limit) {
		return nil, tooLarge()
	} else if e.r.ContentLength >= 0 {
		most = int(e.r.ContentLength) + 1
	}
	for e.body = share; len(body) < most; {
		if len(body) == cap(body) {
			size := max(2*len(body), limits.SmallBytes)
			if size >= most-1 {
				size = most
			}
			if err := e.body.Grow(e.r.Context(), size); err != nil {
				return nil, err
			}
			body = append(make([]byte, 0, size), body...)
		}
		size, err := e.r.Body.Read(body[len(body):cap(body)])
		if body = body[:len(body)+size]; errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, errUnreadable(err)
		}
	}
	if len(body) > limit {
		return nil, tooLarge()
	}
	return body, nil
}

func errUnreadable(cause error) error {
	return api.Errorf(api.CodeInvalidArgument, "the body cannot be read: %v", cause)
}

// readHead returns a small body whole, or else one byte more than that.
func (e *exchange) readHead() ([]byte, error) {
	expected := int(min(max(e.r.ContentLength, 0), limits.SmallBytes))
	buffer := bytes.NewBuffer(make([]byte, 0, expected+bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(e.r.Body, limits.SmallBytes+1)); err != nil {
		return nil, errUnreadable(err)
	}
	return buffer.Bytes(), nil
}
