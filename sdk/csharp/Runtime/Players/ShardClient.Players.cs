using System;
using System.Threading.Tasks;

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
        /// Says that a player is on this shard now, and leaves their intervals to the store. The stay can
        /// be used at once: requests about one player reach the cluster in the order in which they were made.
        /// </summary>
        public Stay Connect(string identity, Action<Result<Arrival>>? done = null, ConnectOptions? options = null)
        {
            var stay = NewStay(identity, options);
            mailbox.Answer(done, () =>
            {
                lock (session.Gate)
                {
                    var joined = localStays.MakeWayFor(stay);
                    return session.Connect(stay, options ?? new ConnectOptions(), joined);
                }
            });
            return stay;
        }

        /// <summary>Says that a player has left the game, which clears their state. The outcome is cleared or stale.</summary>
        public void Disconnect(Stay stay, Action<Result<string>>? done = null) => mailbox.Answer(done, () => Leave(stay, transfer: false));

        /// <summary>Says that a player has left for another shard, where their state and messages follow. The outcome is in_transit or stale.</summary>
        public void Transfer(Stay stay, Action<Result<string>>? done = null) => mailbox.Answer(done, () => Leave(stay, transfer: true));

        /// <summary>Ends every stay on this shard, and answers how many players were cleared. The client goes on in a new mission.</summary>
        public void FinishMission(Action<Result<int>>? done = null) => mailbox.Answer(done, () =>
        {
            lock (session.Gate)
            {
                var finished = session.FinishMission();
                // Their disconnects follow the finish. One that another shard recalls meanwhile still hands its intervals over.
                localStays.LeaveAll(transfer: false);
                return finished;
            }
        });

        private Stay NewStay(string identity, ConnectOptions? options) =>
            new Stay(identity, string.IsNullOrEmpty(options?.Connection) ? cluster.NewId() : options.Connection);

        private Task<string> Leave(Stay stay, bool transfer)
        {
            lock (session.Gate) return localStays.TryLeave(stay, transfer) ?? session.Leave(stay, transfer);
        }
    }
}
