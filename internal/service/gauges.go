package service

func (s *Service) exportGauges() {
	m, node := s.Metrics, s.Cluster
	m.Flag("ready", "Whether the node has caught up and is not shutting down.", func() bool { return s.Ready() == nil })
	m.Flag("store_up", "Whether the store answered the node's last periodic visit.", s.storeUp.Load)
	m.Flag("bus_connected", "Whether the node is connected to NATS.", s.Bus.Connected)

	m.Gauge("shards_live", "Shards whose heartbeats arrive, in the whole cluster.", func() float64 { return float64(s.liveShards.Load()) })
	m.Gauge("shards_silent", "Shards that are overdue, or were timed out in the last hour.", func() float64 { return float64(s.silentShards.Load()) })

	m.Gauge("registry_revision", "Revision of the node's copy of the registry.",
		func() float64 { return float64(node.State().Registry.Revision()) })
	m.Gauge("registry_definitions", "Registered RPCs.", func() float64 { return float64(node.State().Registry.Len()) })

	m.Flag("raft_has_leader", "Whether the node knows of a leader.", func() bool { return node.Leader() != "" })
	m.Flag("raft_is_leader", "Whether the node is the leader.", func() bool { return node.Leader() == node.ID() })
	m.Gauge("raft_term", "The current term; it rises with each election.", func() float64 { return float64(node.Stats().Term) })
	m.Gauge("raft_applied_index", "The last log entry applied.", func() float64 { return float64(node.State().Index) })
	m.Gauge("raft_members", "Nodes in the cluster.", func() float64 { return float64(node.Stats().Members) })
	m.Gauge("raft_voters", "Nodes that vote.", func() float64 { return float64(node.Stats().Voters) })
}
