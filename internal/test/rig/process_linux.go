package rig

import "syscall"

// A child dies with its parent, but a terminal's Ctrl-C reaches the parent alone.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
