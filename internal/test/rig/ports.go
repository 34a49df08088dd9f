package rig

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
)

// All blocks lie below the system's ephemeral port range, so that a port stays free
// while its process is down.
const (
	firstPort = 10000
	blockSize = 10
	blocks    = 2200
)

// Ports is a block of nine free ports on loopback. A listener on the tenth port
// reserves the block against other users of this package, in any process, until Close.
type Ports struct {
	Base int
	io.Closer
}

// ReservePorts finds a free block.
func ReservePorts() (Ports, error) {
	for range 200 {
		ports := Ports{Base: firstPort + blockSize*rand.IntN(blocks)} //nolint:gosec // any block will do
		guard, err := listen(ports.Address(blockSize - 1))
		if err != nil {
			continue
		}
		if ports.allFree() {
			ports.Closer = guard
			return ports, nil
		}
		_ = guard.Close()
	}
	return Ports{}, errors.New("found no block of free ports")
}

func (p Ports) allFree() bool {
	for offset := range blockSize - 1 {
		probe, err := listen(p.Address(offset))
		if err != nil || probe.Close() != nil {
			return false
		}
	}
	return true
}

// Address returns the address of the port at offset in the block.
func (p Ports) Address(offset int) string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(p.Base+offset))
}

func listen(address string) (net.Listener, error) {
	return net.Listen("tcp", address) //nolint:noctx // an address without a name never blocks
}
