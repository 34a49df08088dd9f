package connstate

import (
	"errors"
	"time"
)

var errBadReply = errors.New("the reply of a script cannot be read")

// itemAt returns an item of a script's reply, or the zero value if it has no such item.
func itemAt[T any](reply []any, index int) (item T) {
	if index < len(reply) {
		item, _ = reply[index].(T)
	}
	return item
}

func listAt(reply []any, index int) []any { return itemAt[[]any](reply, index) }

func textAt(reply []any, index int) string { return itemAt[string](reply, index) }

func flagAt(reply []any, index int) bool { return itemAt[int64](reply, index) == 1 }

// durationAt reads a number of microseconds.
func durationAt(reply []any, index int) time.Duration {
	return time.Duration(itemAt[int64](reply, index)) * time.Microsecond
}

// texts returns nil for an empty list.
func texts(list []any) (all []string) {
	for i := range list {
		all = append(all, textAt(list, i))
	}
	return all
}
