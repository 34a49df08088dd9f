using System;
using System.Text;

namespace Shardwarden
{
    /// <summary>
    /// Sends messages of one RPC and one payload type. It can be kept for the life of the client, and any thread may use it.
    /// </summary>
    public sealed class RpcQueue<T>
    {
        private readonly Outbox outbox;
        private readonly int rpcId;
        private readonly PayloadType<T> type;

        internal RpcQueue(Outbox outbox, int rpcId, PayloadType<T> type)
        {
            this.outbox = outbox;
            this.rpcId = rpcId;
            this.type = type;
        }

        /// <summary>
        /// Encodes the value at once, and sends it with the next <see cref="ShardClient.Flush"/> or
        /// <see cref="ShardClient.Pump"/>. Without a callback, a refusal or a full inbox is reported to
        /// <see cref="ShardClient.Error"/>.
        /// </summary>
        public void Schedule(To to, T value, Action<SendResult>? done = null)
        {
            byte[] payload;
            try
            {
                payload = (byte[])type.Encode(value).Clone(); // an encoder may reuse its buffer
            }
            catch (EncoderFallbackException)
            {
                // Players choose such text, so it must not throw into the game's loop.
                var empty = new Message(rpcId, type.Name, type.Form, Array.Empty<byte>());
                outbox.Schedule(empty, to, done, "the payload holds half of a surrogate pair");
                return;
            }
            outbox.Schedule(new Message(rpcId, type.Name, type.Form, payload), to, done);
        }

        /// <summary>Schedules a message for one player.</summary>
        public void Schedule(Stay to, T value, Action<SendResult>? done = null) => Schedule(To.Players(to.Identity), value, done);
    }
}
