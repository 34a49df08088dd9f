package demo

import (
	"os/exec"
	"syscall"
)

// dieWithParent leaves no server behind if the demo is killed.
func dieWithParent(process *exec.Cmd) {
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
