package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

type explainCommands struct {
	Player playerCommand `cmd:"" help:"Show where a player is and why it was refused, or lift a limit."`
	Shards shardsCommand `cmd:"" help:"List the shards with their players, missions and last heartbeats."`
	Top    topCommand    `cmd:"" help:"Show who and what is refused most."`
	Watch  watchCommand  `cmd:"" help:"Follow the events and refusals of the whole cluster."`
}

// section prints a table after an empty line, unless it has only its heading.
func (o output) section(rows [][]string) {
	if len(rows) > 1 {
		o.say("")
		o.table(rows)
	}
}

type aboutRPC interface {
	GetRpc() string
	GetRpcId() int32
}

func rpcOf(about aboutRPC) string {
	return cmp.Or(about.GetRpc(), fmt.Sprint("id ", about.GetRpcId()))
}

// detailOf leaves out the RPC's name, which has a column of its own.
func detailOf(about aboutRPC, message string) string {
	return strings.TrimPrefix(message, about.GetRpc()+": ")
}

func reasonOf(reason string, shadow bool) string {
	if shadow {
		return reason + " (shadow)"
	}
	return reason
}

// quoteAll quotes names that players chose, so that none can look like other output.
func quoteAll(names []string) string {
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, strconv.Quote(name))
	}
	return strings.Join(quoted, ", ")
}

// brief formats a duration in its two largest units.
func brief(span time.Duration) string {
	switch {
	case span >= time.Hour:
		return strings.Replace(strings.TrimSuffix(span.Truncate(time.Minute).String(), "0s"), "h0m", "h", 1)
	case span >= time.Second:
		return span.Truncate(time.Second).String()
	default:
		return max(span, 0).Truncate(time.Millisecond).String()
	}
}
