package access

import (
	"hash/maphash"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	failureBurst = 20
	failureEvery = 200 * time.Millisecond
	failurePause = 250 * time.Millisecond
	// Addresses that share a slot share its allowance. That costs a live token nothing.
	failureSlots = 4096
	// One IPv6 host commonly has this whole prefix.
	hostBits = 64
)

var slotSeed = maphash.MakeSeed()

// failures is a leaky bucket for each address, in fixed memory.
type failures struct {
	mu sync.Mutex
	// spentUntil runs ahead of the clock by failureEvery for each recent failure.
	spentUntil [failureSlots]time.Time
}

// Origin stands for a caller who has shown no token.
func Origin(from net.Addr) string {
	host := hostOf(from)
	if address, err := netip.ParseAddr(host); err == nil && address.Unmap().Is6() {
		return netip.PrefixFrom(address, hostBits).Masked().String()
	}
	return host
}

func (f *failures) allow(from net.Addr) bool {
	host := Origin(from)
	f.mu.Lock()
	defer f.mu.Unlock()
	slot, now := &f.spentUntil[maphash.String(slotSeed, host)%failureSlots], time.Now()
	if slot.Before(now) {
		*slot = now
	}
	if slot.Sub(now) > (failureBurst-1)*failureEvery {
		return false
	}
	*slot = slot.Add(failureEvery)
	return true
}
