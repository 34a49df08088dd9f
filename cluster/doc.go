// Package cluster runs one node of a Raft cluster. It joins and leaves the cluster,
// finds the other members, and forwards writes to the leader.
//
// [Open] prepares a node, and [Node.Start] makes it a member that has caught up. From
// then on:
//
//   - [Node.State] reads the node's own copy of the replicated state. It takes no lock
//     and needs no leader, and may be slightly behind.
//   - [Node.CatchUp] waits until that copy has every acknowledged write.
//   - [Node.Propose] writes, through any node.
//
// # Membership
//
// A node joins without a vote. The leader gives a vote to up to five members that have
// caught up, and takes it from a dead member when another can replace it. A member
// leaves only through [Node.Remove].
//
// Raft knows members by id alone. Their addresses are records in the replicated state,
// so a node can move without a change of Raft's configuration.
//
// # Problems
//
// Once a second a node tests its disk, and compares its state with the voters'.
// [Node.Problems] has the results.
//
// # Concurrency
//
// A [Node] is safe for concurrent use, except that Close must not run during Start.
// Its background goroutines stop with [Node.Close]. The leader makes one change of
// members, votes or leadership at a time.
package cluster
