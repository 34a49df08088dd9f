using System;

namespace Shardwarden
{
    public sealed partial class ShardClient
    {
        /// <summary>
        /// A joined player has connected elsewhere. The stay has ended and handed its intervals over
        /// already, without waiting for Pump. Drop the player from the game.
        /// </summary>
        public event Action<JoinedPlayer>? PlayerRecalled;

        /// <summary>A joined player's last shard did not hand their intervals over in time. One call of each key may pass early.</summary>
        public event Action<JoinedPlayer>? HandoverMissed;

        /// <summary>
        /// Says that a player is on this shard now, and that this client decides their intervals. It returns at
        /// once. Joining a player again ends their earlier stay, and keeps its intervals.
        /// </summary>
        /// <param name="identity">The player.</param>
        /// <param name="done">Gets the cluster's answer, which the client keeps asking for through any outage.</param>
        /// <param name="options">As for <see cref="Connect"/>.</param>
        public JoinedPlayer Join(string identity, Action<Result<Arrival>>? done = null, ConnectOptions? options = null) =>
            localStays.Join(NewStay(identity, options), options, done);
    }
}
