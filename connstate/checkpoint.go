package connstate

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ErrBadCheckpoint is the error of a heartbeat whose checkpoint is malformed.
var ErrBadCheckpoint = errors.New("checkpoint is not one that a reply gave")

// A checkpoint is what the store knew at a shard's last heartbeat. The shard sends it back
// with the next, because a store cannot tell by itself that it has lost data.
//
// A new epoch shows a restart, a failover or an emptied master. Any of them can keep that
// heartbeat and still lose the connects made since. An older lastBeat shows a rollback
// that did not change the epoch.
type checkpoint struct {
	epoch    string
	lastBeat time.Duration
}

func (c checkpoint) String() string {
	return fmt.Sprintf("%s-%d", c.epoch, c.lastBeat)
}

// parseCheckpoint returns the zero checkpoint for "".
func parseCheckpoint(text string) (checkpoint, error) {
	if text == "" {
		return checkpoint{}, nil
	}
	epoch, number, _ := strings.Cut(text, "-")
	lastBeat, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return checkpoint{}, ErrBadCheckpoint
	}
	return checkpoint{epoch, time.Duration(lastBeat)}, nil
}

func (c checkpoint) showsLoss(epoch string, record *shardRecord) bool {
	return (c.epoch != "" && c.epoch != epoch) || record.LastBeat < c.lastBeat
}
