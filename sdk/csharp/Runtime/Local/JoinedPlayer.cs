using System;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// A player whose intervals this shard decides in its own memory, from <see cref="ShardClient.Join"/> until they
    /// leave or are recalled. Any thread may use it, and nothing here waits for the network.
    /// </summary>
    public sealed class JoinedPlayer
    {
        private readonly LocalStays stays;
        private readonly LocalStay stay;
        private readonly Decider decider;

        internal JoinedPlayer(LocalStays stays, LocalStay stay, Decider decider)
        {
            this.stays = stays;
            this.stay = stay;
            this.decider = decider;
        }

        /// <summary>For marks and messages. Its connection changes if the mission is finished from elsewhere.</summary>
        public Stay Stay => stay.Id;

        /// <summary>Whether calls are no longer refused as arriving: the intervals are here, three seconds have passed, or the stay has ended.</summary>
        public bool IsReady => decider.Ready.IsCompleted;

        /// <summary>Completes when <see cref="IsReady"/> turns true. It needs no Pump.</summary>
        public Task Ready => decider.Ready;

        /// <summary>Whether the player has left or was recalled. Every call is then refused as not_holder.</summary>
        public bool HasEnded => decider.HasEnded;

        /// <summary>
        /// Judges a call at once, without allocating. Returns false if only the store can accept it, as with
        /// <see cref="Authorities.Cluster"/>: give that call to <see cref="Submit"/>.
        /// </summary>
        public bool TryCheck(in Call call, out Verdict verdict) => decider.TryCheck(call, out verdict);

        /// <summary>
        /// Judges any call. The callback runs at once if it can, or else in Pump. The callbacks of one RPC
        /// keep the order of their calls, and never wait for another RPC's.
        /// </summary>
        public void Submit(in Call call, Action<Verdict> done) => decider.Submit(call, done ?? throw new ArgumentNullException(nameof(done)));

        /// <summary>Ends the stay, and hands its intervals to the player's next shard. The outcome is in_transit or stale.</summary>
        public void Transfer(Action<Result<string>>? done = null) => stays.Leave(stay, transfer: true, done);

        /// <summary>Ends the stay with a logout, which clears the player's state. The outcome is cleared or stale.</summary>
        public void Leave(Action<Result<string>>? done = null) => stays.Leave(stay, transfer: false, done);
    }
}
