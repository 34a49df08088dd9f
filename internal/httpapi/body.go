package httpapi

import (
	"bytes"
	"io"
	"slices"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/limits"
	"github.com/shardwarden/shardwarden/internal/wirejson"
	"github.com/shardwarden/shardwarden/registry"
)

// admitByBody returns the body of a caller that it has admitted. A token early in
// the body counts before the rest is read, as one in a header does.
func (e *exchange) admitByBody() ([]byte, error) {
	head, err := e.read(nil, limits.SmallBytes)
	if err != nil {
		return nil, err
	}
	whole, token := len(head) <= limits.SmallBytes, e.headerToken()
	if token == "" && e.NeedsTokens && !e.peer().HoldsSecret {
		token, err = wirejson.Token(head)
		if token == "" && !whole {
			if head, err = e.readRest(head, e.Memory.Strangers, registry.MaxDocumentBytes, wirejson.ErrTooLarge); err == nil {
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
	return e.readRest(head, e.Memory.Bodies, registry.MaxDocumentBytes, wirejson.ErrTooLarge)
}

// readRest first takes the whole body's memory from a budget.
func (e *exchange) readRest(head []byte, budget *limits.Budget, limit int, tooLarge func() error) (body []byte, err error) {
	size := limit
	if e.r.ContentLength > int64(limit) {
		return nil, tooLarge()
	} else if e.r.ContentLength >= 0 {
		size = int(e.r.ContentLength)
	}
	if e.body, err = budget.Take(e.r.Context(), size); err != nil {
		return nil, err
	}
	if body, err = e.read(head, limit); len(body) > limit {
		return nil, tooLarge()
	}
	return body, err
}

// read adds to body, up to one byte past limit.
func (e *exchange) read(body []byte, limit int) ([]byte, error) {
	expected := int(min(max(e.r.ContentLength, 0), int64(limit)))
	buffer := bytes.NewBuffer(slices.Grow(body, max(0, expected-len(body))+bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(e.r.Body, int64(limit-len(body)+1))); err != nil {
		return nil, api.Errorf(api.CodeInvalidArgument, "the body cannot be read: %v", err)
	}
	return buffer.Bytes(), nil
}
