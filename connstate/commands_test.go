package connstate_test

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/testkit"
	"github.com/shardwarden/shardwarden/ratestore"
)

// A command is one line of a transcript: "VERB [SHARD [IDENTITY [MODULE]]]" and
// then options, each "name=value" or "+name". A word of "-" is empty.
//
//	check       rpc= target= method= id= for= burst= +survives +any_target +per_shard
//	connect     conn= mission= claim=A,B id= +fresh +resume
//	disconnect  conn= id= +transfer
//	should_send, mark_sent, claim, release    conn= id= request=
//	finish      mission= +crash
//	heartbeat   mission= id= +crash
//	finish_all, shards
//	wait SPAN   time passes while no node runs
//	tend SPAN   time passes while a node runs
type command struct {
	verb, shard, identity, module string
	options                       map[string]string
}

func parse(line string) command {
	var words []string
	options := map[string]string{}
	for _, word := range strings.Fields(line) {
		if name, value, ok := strings.Cut(word, "="); ok {
			options[name] = value
		} else if word[0] == '+' {
			options[word[1:]] = "yes"
		} else {
			words = append(words, strings.TrimPrefix(word, "-"))
		}
	}
	words = append(words, "", "", "")
	return command{words[0], words[1], words[2], words[3], options}
}

// take uses an option up, so that a mistyped one is noticed.
func (c command) take(name string) string {
	defer delete(c.options, name)
	return c.options[name]
}

func (c command) stay() connstate.Stay {
	return connstate.Stay{Shard: c.shard, Identity: c.identity, Connection: c.take("conn")}
}

func (w *world) span(text string) time.Duration {
	span, err := time.ParseDuration(text)
	testkit.Must(w.t, err)
	return span
}

// do carries out one line, and prints the answer.
func (w *world) do(line string) string {
	c := parse(line)
	words, err := w.carryOut(c)
	if len(c.options) > 0 {
		w.t.Fatalf("%q has unknown options %v", line, c.options)
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func (w *world) carryOut(c command) ([]string, error) {
	switch c.verb {
	case "wait":
		w.wait(w.span(c.shard))
		return nil, nil
	case "check":
		return w.check(c)
	case "connect":
		arrival, err := w.Connect(w.ctx, connstate.Connect{
			Stay: c.stay(), Mission: c.take("mission"), FreshClient: c.take("fresh") != "", Resume: c.take("resume") != "",
			Claim: strings.FieldsFunc(c.take("claim"), func(r rune) bool { return r == ',' }), RequestID: c.take("id"),
		})
		return []string{string(arrival.Outcome), labelled("from", arrival.From), labelled("send", strings.Join(arrival.Send, ","))}, err
	case "disconnect":
		outcome, err := w.Disconnect(w.ctx, connstate.Disconnect{Stay: c.stay(), Transfer: c.take("transfer") != "", RequestID: c.take("id")})
		return []string{string(outcome)}, err
	case "should_send", "mark_sent", "claim", "release":
		result, err := w.Mark(w.ctx, connstate.Mark{Stay: c.stay(), Action: connstate.MarkAction(c.verb), Module: c.module, ClaimID: c.take("id"), RequestID: c.take("request")})
		words := map[connstate.MarkResult]string{{}: "ok", {Send: true}: "send", {Stale: true}: "stale"}
		return []string{words[result]}, err
	default:
		// A real clock never reads the same before and after one of these.
		w.wait(time.Millisecond)
		defer w.wait(time.Millisecond)
		return w.onShards(c)
	}
}

func (w *world) check(c command) ([]string, error) {
	rpcID, err := strconv.ParseInt(cmp.Or(c.take("rpc"), "1"), 10, 32)
	testkit.Must(w.t, err)
	burst, err := strconv.ParseInt(cmp.Or(c.take("burst"), "0"), 10, 32)
	testkit.Must(w.t, err)
	result := w.open(ratestore.Attempt{
		Shard: c.shard, Identity: c.identity, RPCID: int32(rpcID), Target: c.take("target"), CallID: c.take("id"),
		Interval: w.span(cmp.Or(c.take("for"), "1h")), SurvivesDisconnect: c.take("survives") != "",
		Method: c.take("method"), Burst: int32(burst), AnyTarget: c.take("any_target") != "", PerShard: c.take("per_shard") != "",
	})[0]
	words := []string{[]string{"failed", "accepted", "limited", "too_many"}[result.Outcome]}
	if result.Outcome == ratestore.Limited {
		words = append(words, result.RetryAfter.String())
	}
	if result.Warn {
		words = append(words, fmt.Sprint("warn=", result.HeldBack))
	}
	return words, result.Err
}

// open gives a call id to each attempt that has none, so that two backends agree on it.
func (w *world) open(attempts ...ratestore.Attempt) []ratestore.Result {
	for i := range attempts {
		attempts[i].CallID = cmp.Or(attempts[i].CallID, fmt.Sprint("call", w.calls.Add(1)))
	}
	results := make([]ratestore.Result, len(attempts))
	w.Open(w.ctx, attempts, results)
	return results
}

func (w *world) onShards(c command) (words []string, err error) {
	store := w.Store
	if c.take("crash") != "" {
		store = store.Crashing()
	}
	switch c.verb {
	case "finish":
		finish, err := store.FinishMission(w.ctx, c.shard, c.take("mission"))
		return []string{fmt.Sprint("cleared=", finish.Cleared)}, err
	case "finish_all":
		cleared, err := store.FinishAll(w.ctx)
		return []string{fmt.Sprint("cleared=", cleared)}, err
	case "heartbeat":
		outcome, finishes, err := store.Heartbeat(w.ctx, connstate.Heartbeat{Shard: c.shard, Mission: c.take("mission"), RequestID: c.take("id")})
		return append([]string{string(outcome)}, describe(finishes)...), err
	case "tend":
		for left := w.span(c.shard); left > 0 && err == nil; left -= 2 * time.Second {
			w.wait(min(left, 2*time.Second))
			var finishes []connstate.Finish
			finishes, err = store.Tend(w.ctx)
			words = append(words, describe(finishes)...)
		}
		return words, err
	case "shards":
		shards, err := store.Shards(w.ctx)
		for _, shard := range shards {
			words = append(words, fmt.Sprintf("%s(%v,overdue=%t,timed_out=%t)", shard.Name, shard.Silent.Round(time.Second), shard.Overdue, shard.TimedOut))
		}
		return words, err
	default:
		return nil, fmt.Errorf("unknown verb %q", c.verb)
	}
}

func describe(finishes []connstate.Finish) (words []string) {
	for _, finish := range finishes {
		words = append(words, fmt.Sprintf("%s(%s/%s,cleared=%d)", finish.Cause, finish.Shard, finish.Mission, finish.Cleared))
	}
	return words
}

func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + "=" + value
}

// play runs lines of the form "command => answer". An answer that ends in "..."
// gives only its start, and a line without one expects none.
func (w *world) play(transcript string) {
	w.t.Helper()
	for line := range strings.Lines(transcript) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		asked, wanted, _ := strings.Cut(line, " => ")
		start, open := strings.CutSuffix(wanted, "...")
		if got := w.do(asked); got != wanted && (!open || !strings.HasPrefix(got, start)) {
			w.t.Fatalf("%s\ngot: %s", line, got)
		}
	}
}
