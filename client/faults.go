package client

import (
	"fmt"
	"maps"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Fault names what went wrong with a message. Test for one with [errors.Is].
type Fault string //nolint:errname // a kind of error

// The faults. More may be added.
const (
	// ErrUnknownHandler means that nothing here handles the message's RPC id.
	ErrUnknownHandler Fault = "unknown handler"
	// ErrUnknownType means that the id has a handler, but not for that type.
	ErrUnknownType Fault = "unknown type"
	// ErrBadPayload is also reported to the cluster, as a payload failure.
	ErrBadPayload Fault = "bad payload"
	ErrPanic      Fault = "callback panicked"
	// ErrRefused means that the message breaks a rule or a limit, and went nowhere.
	ErrRefused Fault = "refused"
	// ErrFull means that a queue here, or a target's inbox, had no room.
	ErrFull Fault = "full"
	// ErrUnconfirmed means that no node answered. The message may have been sent.
	ErrUnconfirmed Fault = "unconfirmed"
	// ErrTooManyHops means that a message was given up on its way after a player.
	ErrTooManyHops Fault = "too many hops"
	// ErrSuperseded is about no one message: another run has taken over the inbox.
	ErrSuperseded Fault = "superseded"
)

func (f Fault) Error() string { return string(f) }

// MessageError is a [Fault] with the message that it befell.
type MessageError struct {
	Fault Fault
	RPCID int32
	Type  string
	From  Source
	// Cause may be nil.
	Cause error
}

func (e *MessageError) Error() string {
	if e.Fault == ErrSuperseded {
		return errSuperseded().Error()
	}
	text := fmt.Sprintf("%s: message %d of type %.64q from shard %q", e.Fault, e.RPCID, e.Type, e.From.Shard)
	if e.From.Stay.Identity != "" {
		text += fmt.Sprintf(", player %q", e.From.Stay.Identity)
	}
	if e.Cause != nil {
		text += ": " + e.Cause.Error()
	}
	return text
}

// Unwrap returns the fault, and any cause.
func (e *MessageError) Unwrap() []error {
	if e.Cause == nil {
		return []error{e.Fault}
	}
	return []error{e.Fault, e.Cause}
}

// maxUnreported bounds the payload failures that wait to be told to the cluster.
const maxUnreported = 256

type faults struct {
	mu         sync.Mutex
	counts     map[Fault]uint64
	logging    *rate.Limiter
	unreported chan *MessageError
}

func (f *faults) init() {
	f.counts, f.logging = map[Fault]uint64{}, rate.NewLimiter(rate.Every(time.Second), 10)
	f.unreported = make(chan *MessageError, maxUnreported)
}

func (f *faults) snapshot() map[Fault]uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.counts)
}

// fail counts an error, gives it to the hook, and returns it. No lock may be held.
func (m *Messenger) fail(err *MessageError) error {
	m.faults.mu.Lock()
	m.faults.counts[err.Fault]++
	m.faults.mu.Unlock()
	if err.Fault == ErrBadPayload {
		select {
		case m.faults.unreported <- err:
		default: // the count here still has it
		}
	}
	if m.config.OnError == nil {
		m.warn("a message failed", err)
	} else if panicked := guarded(func() error { m.config.OnError(err); return nil }); panicked != nil {
		m.warn("the error hook failed", panicked)
	}
	return err
}

func (m *Messenger) warn(message string, err error) {
	if m.faults.logging.Allow() {
		m.client.log.Warn(message, "shard", m.client.config.Shard, "error", err)
	}
}

func (m *Messenger) keepReporting() {
	for {
		select {
		case err := <-m.faults.unreported:
			_ = m.client.ReportPayloadFailure(m.life, err.RPCID, err.From.Stay.Identity) // the hook has heard of it
		case <-m.life.Done():
			return
		}
	}
}

// guarded turns a panic of the game's code into an error.
func guarded(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return call()
}
