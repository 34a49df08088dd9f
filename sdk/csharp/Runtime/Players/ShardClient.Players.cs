using System;

namespace Shardwarden
{
    public sealed partial class ShardClient
    {
        /// <summary>
        /// A player of this shard has connected elsewhere: the stay that has ended here, and the
        /// shard that holds them now. That is empty if they moved while this shard was timed out.
        /// </summary>
        public event Action<Stay, string>? PlayerMoved;

        /// <summary>
        /// Says that a player is on this shard now. The stay can be used at once: requests
        /// about one player reach the cluster in the order in which they were made.
        /// </summary>
        public Stay Connect(string identity, Action<Result<Arrival>>? done = null, ConnectOptions? options = null)
        {
            var stay = new Stay(identity, string.IsNullOrEmpty(options?.Connection) ? cluster.NewId() : options.Connection);
            mailbox.Answer(done, () => session.Connect(stay, options ?? new ConnectOptions()));
            return stay;
        }

        /// <summary>Says that a player has left the game, which clears their state. The outcome is cleared or stale.</summary>
        public void Disconnect(Stay stay, Action<Result<string>>? done = null) => mailbox.Answer(done, () => session.Leave(stay, transfer: false));

        /// <summary>Says that a player has left for another shard, where their state and messages follow. The outcome is in_transit or stale.</summary>
        public void Transfer(Stay stay, Action<Result<string>>? done = null) => mailbox.Answer(done, () => session.Leave(stay, transfer: true));

        /// <summary>Clears every player that this shard holds, and answers how many. The client goes on in a new mission.</summary>
        public void FinishMission(Action<Result<int>>? done = null) => mailbox.Answer(done, session.FinishMission);
    }
}
