package client

import "sync/atomic"

// A playerList collects players for a background goroutine. It is linked through the
// players themselves, so adding one takes no shared lock and allocates nothing.
type playerList struct {
	head atomic.Pointer[listLink]
}

// A listLink is a player's place in one list. The player's lock guards it.
type listLink struct {
	// player is set while the link is in the list.
	player *Player
	next   *listLink
}

// add needs the player's lock. It reports false if the player is in the list already.
func (l *playerList) add(p *Player, link *listLink) (added bool) {
	if link.player != nil {
		return false
	}
	link.player = p
	for {
		link.next = l.head.Load()
		if l.head.CompareAndSwap(link.next, link) {
			return true
		}
	}
}

// drain empties the list, and calls visit for each player without holding the player's lock.
func (l *playerList) drain(visit func(*Player)) {
	link := l.head.Swap(nil)
	for link != nil {
		p := link.player
		next := link.next
		p.mu.Lock()
		*link = listLink{}
		p.mu.Unlock()
		visit(p)
		link = next
	}
}
