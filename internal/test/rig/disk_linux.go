package rig

import (
	"fmt"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Disk simulates a stalled or full disk for the processes that are started with it.
// It needs neither root nor a change to those programs: a seccomp filter suspends
// their fsync and fdatasync calls until this process lets each one continue.
type Disk struct {
	launches chan func()
	stall    atomic.Uint32
	held     atomic.Int32
	closed   atomic.Bool
	running  sync.WaitGroup
}

// NewDisk fails on a kernel without seccomp notifications (before Linux 5.5).
func NewDisk() (*Disk, error) {
	d := &Disk{launches: make(chan func())}
	installed := make(chan error)
	d.running.Go(func() {
		// The filter applies only to this thread and the processes that it starts. The
		// thread is never unlocked, so it ends with this goroutine.
		runtime.LockOSThread()
		listener, err := installFilter()
		if err == nil {
			d.running.Go(func() { d.supervise(listener) })
		}
		installed <- err
		for launch := range d.launches {
			launch()
		}
	})
	if err := <-installed; err != nil {
		d.Close()
		return nil, fmt.Errorf("seccomp: %w", err)
	}
	return d, nil
}

//nolint:gosec // the kernel's own structures
func installFilter() (listener int, err error) {
	program := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // load the system call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_FSYNC, Jt: 2},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

// These are the kernel's seccomp_notif and seccomp_notif_resp.
type (
	notification struct {
		id   uint64
		_    [2]uint32
		call int32
		_    [60]byte
	}
	permission struct {
		id    uint64
		_     [3]uint32
		flags uint32
	}
)

// supervise receives the suspended calls, and resumes those that are not stalled.
//
//nolint:gosec // the kernel's own structures
func (d *Disk) supervise(listener int) {
	defer func() { _ = unix.Close(listener) }()
	var waiting []notification
	for !d.closed.Load() {
		polled := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(polled, 20); err == nil && polled[0].Revents&unix.POLLIN != 0 {
			var next notification
			if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&next))); errno == 0 {
				waiting = append(waiting, next)
			}
		}
		stall := Stall(d.stall.Load())
		held := waiting[:0]
		for _, call := range waiting {
			if stall == StallAll || (stall == StallFiles && call.call == unix.SYS_FSYNC) {
				held = append(held, call)
				continue
			}
			// This fails only if the caller has been killed or interrupted.
			answer := permission{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
		}
		waiting = held
		d.held.Store(int32(len(held)))
	}
}

func (d *Disk) start(cmd *exec.Cmd) error {
	started := make(chan error)
	d.launches <- func() { started <- cmd.Start() }
	return <-started
}

// Stall sets which calls are blocked.
func (d *Disk) Stall(which Stall) { d.stall.Store(uint32(which)) }

// Holding reports whether a call is blocked at the moment.
func (d *Disk) Holding() bool { return d.held.Load() > 0 }

// Fill makes every write of p to a file fail, or lets them work again. It does so
// through p's limit on the size of files.
func (*Disk) Fill(p *Process, full bool) error {
	var limit unix.Rlimit
	if err := unix.Prlimit(p.PID(), unix.RLIMIT_FSIZE, nil, &limit); err != nil {
		return err
	}
	limit.Cur = limit.Max
	if full {
		limit.Cur = 0
	}
	return unix.Prlimit(p.PID(), unix.RLIMIT_FSIZE, &limit, nil)
}

// Close kills any process that was started with d.
func (d *Disk) Close() {
	if !d.closed.Swap(true) {
		close(d.launches)
	}
	d.running.Wait()
}
