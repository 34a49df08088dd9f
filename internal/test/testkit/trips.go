package testkit

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Trips is a hook for a Redis client. It records the round trips that carry scripts, and can
// hold some of them back, as a distant Redis would.
type Trips struct {
	mu sync.Mutex
	// sent has the keys and arguments of each script of each round trip, as text.
	sent       [][]string
	holdWord   string
	released   chan struct{}
	held, peak int
}

// DialHook implements [redis.Hook].
func (*Trips) DialHook(next redis.DialHook) redis.DialHook { return next }

// ProcessHook implements [redis.Hook].
func (*Trips) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

// ProcessPipelineHook implements [redis.Hook].
func (t *Trips) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		var scripts []string
		for _, command := range commands {
			// An EVAL only repeats an EVALSHA that Redis did not know.
			if command.Name() == "evalsha" {
				scripts = append(scripts, describeScript(command))
			}
		}
		if scripts != nil {
			t.record(scripts)
		}
		return next(ctx, commands)
	}
}

func describeScript(command redis.Cmder) string {
	const firstKey = 3
	var text strings.Builder
	for _, arg := range command.Args()[firstKey:] {
		if pointer, ok := arg.(*string); ok {
			arg = *pointer
		}
		fmt.Fprint(&text, arg, " ")
	}
	return text.String()
}

func (t *Trips) record(scripts []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sent = append(t.sent, scripts)
	released := t.released
	if released == nil || !strings.Contains(strings.Join(scripts, ""), t.holdWord) {
		return
	}
	t.held++
	t.peak = max(t.peak, t.held)
	t.mu.Unlock()
	<-released
	t.mu.Lock()
	t.held--
}

// Hold keeps back each round trip that has word in a key or an argument, until release is called.
func (t *Trips) Hold(word string) (release func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	released := make(chan struct{})
	t.holdWord = word
	t.released = released
	return sync.OnceFunc(func() { close(released) })
}

// MostHeld returns the most round trips that were held at one time. Each would take a connection.
func (t *Trips) MostHeld() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.peak
}

// Count returns how many scripts had word in a key or an argument, and how many round trips
// had such a script.
func (t *Trips) Count(word string) (scripts, trips int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, trip := range t.sent {
		before := scripts
		for _, script := range trip {
			if strings.Contains(script, word) {
				scripts++
			}
		}
		if scripts > before {
			trips++
		}
	}
	return scripts, trips
}

// Reset forgets the round trips so far.
func (t *Trips) Reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sent = nil
}
