package client

import (
	"fmt"
	"maps"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Fault says what went wrong with a message. Test for one with [errors.Is].
type Fault string //nolint:errname // a kind of error

// The faults. More may be added.
const (
	// ErrUnknownHandler means that this shard has no handler for the message's RPC id.
	ErrUnknownHandler Fault = "unknown handler"
	// ErrUnknownType means that the id has a handler, but not for that payload type.
	ErrUnknownType Fault = "unknown type"
	// ErrBadPayload means that the codec failed. If that happens to a message that has
	// arrived, it is also reported to the cluster, as by [Client.ReportPayloadFailure].
	ErrBadPayload Fault = "bad payload"
	// ErrPanic means that a callback panicked. The other callbacks still run.
	ErrPanic Fault = "callback panicked"
	// ErrRefused means that the message breaks a rule or a limit, and was not delivered.
	ErrRefused Fault = "refused"
	// ErrFull means that a queue here, or a target's inbox, had no room.
	ErrFull Fault = "full"
	// ErrUnconfirmed means that no node answered. The message may have been sent.
	ErrUnconfirmed Fault = "unconfirmed"
	// ErrTooManyHops means that a message was dropped after following a player over too
	// many shards.
	ErrTooManyHops Fault = "too many hops"
	// ErrSuperseded is about no single message: another run has taken over the inbox.
	ErrSuperseded Fault = "superseded"
)

func (f Fault) Error() string { return string(f) }

// MessageError is a [Fault] and the message that it happened to.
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

// Unwrap returns the fault, and the cause if there is one.
func (e *MessageError) Unwrap() []error {
	if e.Cause == nil {
		return []error{e.Fault}
	}
	return []error{e.Fault, e.Cause}
}

// maxUnreported bounds the payload failures that wait to be reported to the cluster.
const maxUnreported = 256

// faults counts the errors of a Messenger, and limits how many are logged.
type faults struct {
	mu         sync.Mutex
	counts     map[Fault]uint64
	logging    *rate.Limiter
	unreported chan *MessageError
}

func (f *faults) init() {
	f.counts = map[Fault]uint64{}
	f.logging = rate.NewLimiter(rate.Every(time.Second), 10)
	f.unreported = make(chan *MessageError, maxUnreported)
}

func (f *faults) snapshot() map[Fault]uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.counts)
}

// fail counts an error and gives it to OnError. The caller must hold no lock.
func (m *Messenger) fail(err *MessageError) {
	m.faults.mu.Lock()
	m.faults.counts[err.Fault]++
	m.faults.mu.Unlock()
	if err.Fault == ErrBadPayload {
		select {
		case m.faults.unreported <- err:
		default: // it has been counted here
		}
	}
	if m.config.OnError == nil {
		m.warn("a message failed", err)
		return
	}
	if panicked := catchPanic(func() { m.config.OnError(err) }); panicked != nil {
		m.warn("the error hook failed", panicked)
	}
}

func (m *Messenger) warn(message string, err error) {
	if m.faults.logging.Allow() {
		m.client.warn(message, "error", err)
	}
}

func (m *Messenger) reportPayloadFailures() {
	for {
		select {
		case err := <-m.faults.unreported:
			_ = m.client.ReportPayloadFailure(m.life, err.RPCID, err.From.Stay.Identity) // OnError has had the failure itself
		case <-m.life.Done():
			return
		}
	}
}

// catchPanic turns a panic in the game's code into an error.
func catchPanic(call func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	call()
	return nil
}
