// Package rig runs real processes on loopback: nodes, Redis servers, and TCP proxies
// that inject network faults. Tests, benchmarks and the chaos tool share it. It needs
// a Unix.
//
// A constructor prepares a process and reserves its ports, Start or Up runs it, and
// Close kills it and frees the ports. In between, it can be killed and started again
// on the same ports and files. Set a process's fields, and start it, from one
// goroutine. Its other methods, and those of a [Proxy], are safe for concurrent use.
package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// Process is a program that can be killed, frozen and started again. All its
// runs write to one log file.
type Process struct {
	Path string
	Args []string
	// Env is added to this process's own environment.
	Env     []string
	LogPath string
	// Disk, if set, can stall or fill the process's disk.
	Disk *Disk

	mu     sync.Mutex
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs the program, and does not wait for it. It fails if it is running already.
func (p *Process) Start() error {
	if p.Running() {
		return fmt.Errorf("%s is running already", p.Path)
	}
	log, err := os.OpenFile(p.LogPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.Path, p.Args...) //nolint:gosec,noctx // the caller chose the program, and Kill ends it
	cmd.Env = append(os.Environ(), p.Env...)
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = childAttributes()
	start := cmd.Start
	if p.Disk != nil {
		start = func() error { return p.Disk.start(cmd) }
	}
	if err := start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // Process.Wait reports the exit code
		close(exited)
	}()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cmd = cmd
	p.exited = exited
	return nil
}

func (p *Process) current() (*exec.Cmd, chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cmd, p.exited
}

// Running reports whether the process was started and has not exited. A frozen
// process counts as running.
func (p *Process) Running() bool {
	cmd, exited := p.current()
	select {
	case <-exited:
		return false
	default:
		return cmd != nil
	}
}

// PID returns the id of the latest run.
func (p *Process) PID() int {
	cmd, _ := p.current()
	return cmd.Process.Pid
}

// Signal sends a signal, if the process is running.
func (p *Process) Signal(signal syscall.Signal) {
	if cmd, _ := p.current(); cmd != nil {
		_ = cmd.Process.Signal(signal) // fails only after the exit
	}
}

// Kill sends SIGKILL, and waits for the exit.
func (p *Process) Kill() {
	if cmd, exited := p.current(); cmd != nil {
		p.Signal(syscall.SIGKILL)
		<-exited
	}
}

// Wait waits for the exit and returns its code, which is -1 if a signal killed the process.
func (p *Process) Wait(ctx context.Context) (int, error) {
	cmd, exited := p.current()
	select {
	case <-exited:
		return cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%s is still running: %w", p.Path, ctx.Err())
	}
}

// Log returns all that the process has printed.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.LogPath) // there is no file before the first start
	return string(text)
}

// Until polls check until it returns nil. When ctx ends it returns the last error.
func Until(ctx context.Context, check func() error) error {
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting: %w", err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Await is like [Until], but gives up as soon as the process exits.
func (p *Process) Await(ctx context.Context, check func() error) error {
	var exited bool
	err := Until(ctx, func() error {
		exited = !p.Running()
		if exited {
			return nil
		}
		return check()
	})
	if exited {
		log := p.Log()
		return fmt.Errorf("%s exited; its log ends:\n%s", p.Path, log[max(0, len(log)-2000):])
	}
	return err
}
