using System;

namespace Shardwarden
{
    /// <summary>Sends one RPC with one type of payload. Keep it for the life of the game; any thread may use it.</summary>
    public sealed class RpcQueue<T>
    {
        private readonly Outbox outbox;
        private readonly int rpcId;
        private readonly PayloadType<T> type;

        internal RpcQueue(Outbox outbox, int rpcId, PayloadType<T> type) => (this.outbox, this.rpcId, this.type) = (outbox, rpcId, type);

        /// <summary>
        /// Encodes the value now, once, and sends it with the next flush. Without a callback,
        /// a refusal or a full inbox goes to <see cref="ShardClient.Error"/>.
        /// </summary>
        public void Schedule(To to, T value, Action<SendResult>? done = null) =>
            outbox.Schedule(new Message(rpcId, type.Name, type.Form, (byte[])type.Encode(value).Clone()), to, done); // a codec may reuse its buffer

        /// <summary>The same for one player.</summary>
        public void Schedule(Stay to, T value, Action<SendResult>? done = null) => Schedule(To.Players(to.Identity), value, done);
    }
}
