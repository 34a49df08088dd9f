// Package client connects a game server, called a shard, to a Shardwarden cluster.
//
// Create one [Client] with [New], and register the game's RPCs with [Client.Apply]. Call
// [Client.Join] for each player who arrives. Then give every call that the player sends
// to [Player.Submit] or [Player.TryCheck], before reading its payload, and call
// [Client.Pump] once a tick. When the player goes, call [Player.Leave] or [Player.Transfer].
//
// The client keeps a copy of the registry, and so runs the stateless rules, such as
// distance and ownership, in process. It sends heartbeats, and moves to another node
// when one fails. A retried check, connect, disconnect or send has the id of its first
// attempt, and so never takes effect twice. [Client.ReportPayloadFailure] has no id, so a
// retry of it may be counted twice.
//
// # Who decides an interval
//
// An interval is the time that must pass between two calls. A player is on one shard at a
// time, so that shard can decide the player's intervals from its own memory. The time from
// Join until the player goes is called a local stay. When the player moves, the old shard
// stops deciding and hands the open intervals over, through the cluster, to the new shard.
// The new shard refuses calls that have an interval until those have arrived.
//
// So two accepted calls are never closer than the rule allows, on one shard or across
// moves. There are two exceptions: a verdict that is Degraded, and an arrival with
// [HandoverMissed]. While the cluster is out of reach, the shard goes on deciding for its
// players, and starts to decide for new ones after three seconds.
//
// The cluster's store decides the other intervals: those of a definition with authority
// cluster, and all those of a player who has not joined. [Player.Submit] asks the store
// without waiting, and [Client.Check] waits for its answer. Calls that wait at the same
// moment share one request.
//
// # Messages
//
// A [Messenger] sends RPCs to players on any shard, and gives those that arrive to typed
// handlers.
//
// # Concurrency
//
// All methods are safe for concurrent use. Except for [Client.Close], those that take no
// context do not wait for the network, so a game may call them inside its tick.
//
// Each Player has a lock of its own, and no goroutine. Background goroutines send connects,
// disconnects and long intervals in batches, and listen for players who have connected
// elsewhere. They never run a callback of Submit or [Config.OnNotice]: [Client.Pump] does.
//
// # Errors
//
// The error of a failed request is, or wraps, an [*api.Error]. If the caller's context
// ended the request, the error also wraps that context's error.
package client
