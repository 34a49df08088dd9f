//go:build !linux

package rig

import "syscall"

// childAttributes puts the child in its own process group, so that a terminal's Ctrl-C
// reaches only the parent.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
