package redisconn

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/internal/shared/neterr"
	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

// noSlots is the text of an error that go-redis does not export. It is for a Redis Cluster
// whose servers run, but have not been given slots yet.
const noSlots = "redis: cluster has no nodes"

var (
	// outageReplies start the errors of a server that runs, but serves no key.
	outageReplies = []string{"LOADING ", "BUSY ", "MASTERDOWN ", "CLUSTERDOWN The cluster is down"}
	// passingReplies start the errors of a server that may soon do what was asked.
	passingReplies = slices.Concat(outageReplies, []string{"CLUSTERDOWN ", "TRYAGAIN ", "READONLY ", "MOVED ", "ASK ", "ERR max number of clients"})
)

// An openError drops its cause, whose text may hold a password.
type openError struct {
	text      string
	temporary bool
}

func (e *openError) Error() string { return e.text }

// IsTemporary reports whether an error of [Open], or of its client, is that of a Redis which
// is starting, failing over or out of reach. Otherwise, someone has to change a setting.
func IsTemporary(err error) bool {
	if failure, ok := errors.AsType[*openError](err); ok {
		return failure.temporary
	}
	err = causeOf(err)
	if isReply(err) {
		return isReplyIn(err, passingReplies)
	}
	if err != nil && strings.Contains(err.Error(), noSlots) {
		return true
	}
	return errors.Is(err, luarun.ErrDown) || errors.Is(err, errWentDown) || errors.Is(err, errFailedShard) || neterr.IsUnreachable(err)
}

// isOutage reports whether the server of a command may be down.
func isOutage(err error) bool {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, redis.ErrClosed) {
		return false
	}
	return !isReply(err) || isReplyIn(err, outageReplies)
}

// isRefusal reports whether the server has answered with an error that it will repeat.
func isRefusal(err error) bool {
	return isReply(err) && !isReplyIn(err, passingReplies)
}

func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

func isReplyIn(err error, starts []string) bool {
	reply, ok := errors.AsType[redis.Error](err)
	return ok && slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(reply.Error(), start) })
}

// describe returns one line without a password.
func describe(err error) string {
	// A server that does not know a command quotes its arguments, even AUTH's.
	reason, _, _ := strings.Cut(err.Error(), ", with args")
	return strings.ReplaceAll(reason, "\n", "; ")
}
