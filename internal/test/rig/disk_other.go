//go:build !linux

package rig

import (
	"errors"
	"os/exec"
)

// Disk simulates a stalled or full disk. That works only on Linux.
type Disk struct{}

// NewDisk fails.
func NewDisk() (*Disk, error) { return nil, errors.ErrUnsupported }

func (*Disk) start(cmd *exec.Cmd) error { return cmd.Start() }

// Stall does nothing.
func (*Disk) Stall(Stall) {}

// Holding is false.
func (*Disk) Holding() bool { return false }

// Fill fails.
func (*Disk) Fill(*Process, bool) error { return errors.ErrUnsupported }

// Close does nothing.
func (*Disk) Close() {}
