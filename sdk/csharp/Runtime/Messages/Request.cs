using System;
using System.Collections.Generic;
using System.Linq;

namespace Shardwarden
{
    /// <summary>A decoded RPC: an accepted call from a player of this shard, or a message from any shard.</summary>
    public sealed class Request<T>
    {
        private readonly Delivery delivery;
        private readonly PayloadForm form;
        private readonly Dispatcher dispatcher;
        private IReadOnlyList<Stay>? recipients;

        internal Request(T value, Delivery delivery, PayloadForm form, IReadOnlyList<Stay> recipients, Dispatcher dispatcher)
        {
            Value = value;
            this.delivery = delivery;
            this.form = form;
            this.recipients = delivery.AllPlayers ? null : recipients;
            this.dispatcher = dispatcher;
        }

        /// <summary>The decoded payload. All callbacks share it.</summary>
        public T Value { get; }

        /// <summary>The encoded payload, which can be forwarded to game clients without encoding it again.</summary>
        public ReadOnlyMemory<byte> Payload => delivery.Payload;

        /// <summary>
        /// The message's id, which is the same if the shard's next run receives it again. Empty for a call, and for a message
        /// that was delivered in process.
        /// </summary>
        public string Id => delivery.Id;

        /// <summary>
        /// How many times the message was forwarded because its player had left. If this is above 0, later messages may have
        /// overtaken it.
        /// </summary>
        public int Hops => delivery.Hops;

        /// <summary>The id of the RPC.</summary>
        public int RpcId => delivery.RpcId;

        /// <summary>
        /// True for a player's call from <see cref="ShardClient.Dispatch"/>. False for a message, including a relayed call.
        /// </summary>
        public bool IsCall => delivery.Kind == Delivery.CallKind;

        /// <summary>The player who made the call, with their connection at <see cref="Origin"/>. Empty if a shard sent it.</summary>
        public Stay Source => new Stay(delivery.Sender, delivery.Connection);

        /// <summary>The shard that sent the message, or that received the call.</summary>
        public string Origin => delivery.Origin;

        /// <summary>Whether the message is addressed to the shard itself.</summary>
        public bool ForShard => delivery.ForShard;

        /// <summary>Whether the message is addressed to all players on this shard, except those in <see cref="Excluded"/>.</summary>
        public bool AllPlayers => delivery.AllPlayers;

        /// <summary>The identities that <see cref="AllPlayers"/> leaves out.</summary>
        public IReadOnlyList<string> Excluded => delivery.Excluded;

        /// <summary>
        /// The players on this shard whom the message is for. With <see cref="AllPlayers"/>, the list is built when it is first
        /// read.
        /// </summary>
        public IReadOnlyList<Stay> Recipients => recipients ??= AllRecipients();

        /// <summary>
        /// Forwards a call to other players, on any shard, without checking or encoding it again. Its definition must have
        /// <see cref="Definition.Relay"/>. Only <paramref name="done"/> hears of a player who is offline.
        /// </summary>
        public void Relay(To to, Action<SendResult>? done = null)
        {
            if (!IsCall) throw new InvalidOperationException("only a call can be relayed, and this is a message; look at IsCall");
            dispatcher.Outbox.Schedule(new Message(RpcId, delivery.Type, form, delivery.Payload, Source), to, done);
        }

        private Stay[] AllRecipients()
        {
            var excluded = new HashSet<string>(Excluded);
            return dispatcher.Roster.All().Where(stay => !excluded.Contains(stay.Identity)).ToArray();
        }
    }
}
