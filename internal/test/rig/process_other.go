//go:build !linux

package rig

import "syscall"

// A terminal's Ctrl-C reaches the parent alone.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
