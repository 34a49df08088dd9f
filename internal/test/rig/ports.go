package rig

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
)

// Blocks lie below the ports that the system hands out by itself, so a port stays
// free while its process is down.
const firstPort, blockSize, blocks = 10000, 10, 2200

// Ports is a block of nine free ports on loopback. A listener on the tenth keeps
// other users of this package, in any process, away until Close.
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
		for offset := 0; offset < blockSize-1 && err == nil; offset++ {
			var trial net.Listener
			if trial, err = listen(ports.Address(offset)); err == nil {
				err = trial.Close()
			}
		}
		if ports.Closer = guard; err == nil {
			return ports, nil
		}
		_ = guard.Close()
	}
	return Ports{}, errors.New("found no block of free ports")
}

// Address returns the address of the port at offset in the block.
func (p Ports) Address(offset int) string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(p.Base+offset))
}

func listen(address string) (net.Listener, error) {
	return net.Listen("tcp", address) //nolint:noctx // an address without a name never blocks
}
