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

        internal Request(T value, Delivery delivery, PayloadForm form, IReadOnlyList<Stay> recipients, Dispatcher dispatcher) =>
            (Value, this.delivery, this.form, this.recipients, this.dispatcher) = (value, delivery, form, delivery.AllPlayers ? null : recipients, dispatcher);

        /// <summary>The decoded payload. All callbacks share it.</summary>
        public T Value { get; }

        /// <summary>The payload as it came, for passing on to game clients without encoding it again.</summary>
        public ReadOnlyMemory<byte> Payload => delivery.Payload;

        /// <summary>The same if the shard's next run gets the message again. Empty for a call, and for a message that was served in process.</summary>
        public string Id => delivery.Id;

        /// <summary>How often it has had to follow a player who left. With any, later messages may have overtaken it.</summary>
        public int Hops => delivery.Hops;

        /// <summary>The handler's id.</summary>
        public int RpcId => delivery.RpcId;

        /// <summary>It came through <see cref="ShardClient.Dispatch"/>. Otherwise it is a message, which may be a relayed call.</summary>
        public bool IsCall => delivery.Kind == Delivery.CallKind;

        /// <summary>The player who made the call, with their connection at <see cref="Origin"/>. Empty if a shard sent it.</summary>
        public Stay Source => new Stay(delivery.Sender, delivery.Connection);

        /// <summary>The shard where it began.</summary>
        public string Origin => delivery.Origin;

        /// <summary>It is for the shard itself.</summary>
        public bool ForShard => delivery.ForShard;

        /// <summary>It is for all players on this shard but <see cref="Excluded"/>.</summary>
        public bool AllPlayers => delivery.AllPlayers;

        /// <summary>The identities that <see cref="AllPlayers"/> leaves out.</summary>
        public IReadOnlyList<string> Excluded => delivery.Excluded;

        /// <summary>The players here that it is for. With <see cref="AllPlayers"/> the list is made when first read.</summary>
        public IReadOnlyList<Stay> Recipients => recipients ??= Everybody();

        /// <summary>Passes a call on to other players, wherever they are. It is neither judged nor encoded again. Its definition needs relay.</summary>
        public void Relay(To to, Action<SendResult>? done = null)
        {
            if (!IsCall) throw new InvalidOperationException("only a call can be relayed, and this is a message; look at IsCall");
            dispatcher.Outbox.Schedule(new Message(RpcId, delivery.Type, form, delivery.Payload, Source), to, done);
        }

        private Stay[] Everybody()
        {
            var excluded = new HashSet<string>(Excluded);
            return dispatcher.Roster.All().Where(stay => !excluded.Contains(stay.Identity)).ToArray();
        }
    }
}
