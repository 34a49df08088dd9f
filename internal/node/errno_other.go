//go:build !windows

package node

import "syscall"

const errAddressInUse = syscall.EADDRINUSE
