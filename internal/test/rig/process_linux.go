package rig

import "syscall"

// childAttributes puts the child in its own process group, so that a terminal's Ctrl-C
// reaches only the parent, and has the kernel kill the child when the parent dies.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
