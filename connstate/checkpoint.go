package connstate

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ErrBadCheckpoint refuses a heartbeat whose checkpoint no store gave.
var ErrBadCheckpoint = errors.New("checkpoint is not one that a reply gave")

// A checkpoint is what the store knew at a shard's last heartbeat. The shard keeps it,
// because a store that has lost data cannot tell by itself.
//
// The epoch shows a restart, a failover or an emptied master, which can lose the
// connects made since that heartbeat and keep the heartbeat. The time shows a rollback
// where the epoch cannot.
type checkpoint struct {
	epoch   string
	heardAt time.Duration
}

func (c checkpoint) String() string {
	return fmt.Sprintf("%s-%d", c.epoch, c.heardAt)
}

// parseCheckpoint returns the zero checkpoint for "".
func parseCheckpoint(text string) (checkpoint, error) {
	if text == "" {
		return checkpoint{}, nil
	}
	epoch, number, _ := strings.Cut(text, "-")
	heardAt, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return checkpoint{}, ErrBadCheckpoint
	}
	return checkpoint{epoch, time.Duration(heardAt)}, nil
}

func (c checkpoint) showsLoss(epoch string, record *shardRecord) bool {
	return (c.epoch != "" && c.epoch != epoch) || record.HeardAt < c.heardAt
}
