package service

// Wake-ups for inboxes go by the shard's name, and these share their subject on the bus.
// A shard with such a name would only be woken for nothing.

func noticesOf(shard string) string { return "notices of " + shard }

func handoverOf(identity string) string { return "hand-over of " + identity }

// wake ends the wait of requests on every node.
func (s *Service) wake(names ...string) {
	s.waiters.Wake(names)
	_ = s.Bus.Wake(s.Cluster.ID(), names) // those who wait also look by themselves
}

func (s *Service) hearWake(node string, names []string) {
	if node != s.Cluster.ID() {
		s.relay.Ring(names)
		s.waiters.Wake(names)
	}
}
