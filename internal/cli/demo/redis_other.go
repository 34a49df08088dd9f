//go:build !linux

package demo

import "os/exec"

// dieWithParent does nothing: only Linux can promise that.
func dieWithParent(*exec.Cmd) {}
