package luarun

import (
	"cmp"
	"strconv"
	"strings"
	"time"
)

// Reply reads the items of a script's list in order. Past the end, and after a failed
// run, it returns zero values. Check [Reply.Err] once, after reading.
type Reply struct {
	items []any
	err   error
}

// Err returns the error of the run, or of the first number that could not be parsed.
func (r *Reply) Err() error { return r.err }

// Len counts the items that are left.
func (r *Reply) Len() int { return len(r.items) }

func (r *Reply) next() any {
	if len(r.items) == 0 {
		return nil
	}
	item := r.items[0]
	r.items = r.items[1:]
	return item
}

// List reads a nested list. If the run failed, the result has the same error.
func (r *Reply) List() Reply {
	items, _ := r.next().([]any)
	return Reply{items, r.err}
}

// Text reads a string.
func (r *Reply) Text() string {
	text, _ := r.next().(string)
	return text
}

// Texts reads all that is left as strings. It returns nil if nothing is.
func (r *Reply) Texts() (texts []string) {
	for r.Len() > 0 {
		texts = append(texts, r.Text())
	}
	return texts
}

// Int64 reads an integer, or a number in a string, such as the score of a sorted set.
func (r *Reply) Int64() int64 {
	switch item := r.next().(type) {
	case int64:
		return item
	case string:
		if number, err := strconv.ParseInt(item, 10, 64); err == nil {
			return number
		}
		number, err := strconv.ParseFloat(item, 64) // a score may have an exponent
		r.err = cmp.Or(r.err, err)
		return int64(number)
	default:
		return 0
	}
}

// StreamID reads the first number of a stream entry's id.
func (r *Reply) StreamID() int64 {
	text, _, _ := strings.Cut(r.Text(), "-")
	id, err := strconv.ParseInt(text, 10, 64)
	r.err = cmp.Or(r.err, err)
	return id
}

// Int is [Reply.Int64] for a count.
func (r *Reply) Int() int { return int(r.Int64()) }

// Bool reads 1 as true.
func (r *Reply) Bool() bool { return r.Int64() == 1 }

// Duration reads a number of microseconds.
func (r *Reply) Duration() time.Duration { return time.Duration(r.Int64()) * time.Microsecond }
