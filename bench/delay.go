package main

import (
	"bytes"
	"context"
	"net"
	"time"
)

// maxChunksInFlight bounds what one direction of a delayed connection holds.
const maxChunksInFlight = 4096

type chunk struct {
	data []byte
	due  time.Time
}

// delayed returns the address of a proxy to target that adds roundTrip of latency. As on a
// long cable, no data waits for earlier data. A rig.Proxy will not do: it sleeps after each
// read, which would add the very jitter that these benchmarks measure.
func (b *bench) delayed(ctx context.Context, target string, roundTrip time.Duration) (string, error) {
	if roundTrip == 0 {
		return target, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	b.cleanups = append(b.cleanups, func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := new(net.Dialer).DialContext(ctx, "tcp", target)
			if err != nil {
				_ = near.Close() // its client sees the failure
				continue
			}
			go copyLate(far, near, roundTrip/2)
			go copyLate(near, far, roundTrip/2)
		}
	}()
	return listener.Addr().String(), nil
}

// copyLate copies with a delay. When from ends it closes to, which ends the opposite direction too.
func copyLate(to, from net.Conn, delay time.Duration) {
	defer to.Close()
	chunks := make(chan chunk, maxChunksInFlight)
	go func() {
		defer close(chunks)
		buffer := make([]byte, 32<<10)
		for {
			size, err := from.Read(buffer)
			if err != nil {
				return
			}
			chunks <- chunk{bytes.Clone(buffer[:size]), time.Now().Add(delay)}
		}
	}()
	for next := range chunks {
		time.Sleep(time.Until(next.due))
		_, _ = to.Write(next.data) // the reader of a broken connection fails too
	}
}
