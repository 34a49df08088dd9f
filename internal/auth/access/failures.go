package access

import (
	"hash/maphash"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	failureBurst    = 20
	failureInterval = 200 * time.Millisecond
	failurePause    = 250 * time.Millisecond
	// Addresses that hash to the same slot share its allowance. A valid token is never
	// affected by that.
	failureSlots = 4096
	// One IPv6 host commonly owns a whole prefix of this length.
	hostPrefixBits = 64
)

var slotSeed = maphash.MakeSeed()

// A failureLimiter limits the rate of failed logins from each address, in bounded memory.
type failureLimiter struct {
	mu    sync.Mutex
	slots [failureSlots]*rate.Limiter
}

func (f *failureLimiter) allow(from net.Addr) bool {
	slot := maphash.String(slotSeed, Origin(from)) % failureSlots
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.slots[slot] == nil {
		f.slots[slot] = rate.NewLimiter(rate.Every(failureInterval), failureBurst)
	}
	return f.slots[slot].Allow()
}

// Origin identifies a caller who has shown no token: by the IPv4 address, or the IPv6 prefix.
func Origin(from net.Addr) string {
	host := hostOf(from)
	if address, err := netip.ParseAddr(host); err == nil && address.Unmap().Is6() {
		return netip.PrefixFrom(address, hostPrefixBits).Masked().String()
	}
	return host
}
