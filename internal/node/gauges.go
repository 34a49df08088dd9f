package node

func (n *Node) exportGauges() {
	m := n.metrics
	raft := n.cluster
	m.Flag("ready", "Whether the node passes its readiness probe.", func() bool { return n.services.Lifecycle.Healthy() == nil })
	n.exportHealthGauges()
	m.Flag("bus_connected", "Whether the node is connected to NATS.", n.bus.Connected)

	m.Gauge("registry_revision", "Revision of the node's copy of the registry.", func() float64 { return float64(raft.State().Registry.Revision()) })
	m.Gauge("registry_definitions", "Registered RPCs.", func() float64 { return float64(raft.State().Registry.Len()) })

	m.Flag("raft_has_leader", "Whether the node knows of a leader.", func() bool { return raft.Leader() != "" })
	m.Flag("raft_is_leader", "Whether the node is the leader.", func() bool { return raft.Leader() == raft.ID() })
	m.Gauge("raft_term", "The current term; it rises with each election.", func() float64 { return float64(raft.Stats().Term) })
	m.Gauge("raft_applied_index", "The last log entry applied.", func() float64 { return float64(raft.State().Index) })
	m.Gauge("raft_members", "Nodes in the cluster.", func() float64 { return float64(raft.Stats().Members) })
	m.Gauge("raft_voters", "Nodes that vote.", func() float64 { return float64(raft.Stats().Voters) })
}
