using System;
using System.Collections.Concurrent;
using System.Diagnostics.CodeAnalysis;
using System.Threading;

namespace Shardwarden
{
    /// <summary>
    /// Requests that <see cref="ShardClient.Pump"/> has collected, for the game to take later on any thread. Take them
    /// regularly: messages that wait here are not acknowledged, and eventually hold up the shard's whole inbox.
    /// </summary>
    public sealed class RequestQueue<T> : IDisposable
    {
        private readonly ConcurrentQueue<(T Value, Delivery Delivery, Dispatcher Dispatcher)> waiting = new();
        private readonly PayloadForm form;
        private readonly int capacity;
        private int disposed;

        internal RequestQueue(PayloadForm form, int capacity)
        {
            this.form = form;
            this.capacity = capacity;
        }

        /// <summary>
        /// How many requests are waiting. <see cref="TryDequeue"/> may return fewer, since it skips duplicates and messages
        /// whose players have left.
        /// </summary>
        public int Count => waiting.Count;

        internal bool HasRoom => Count < capacity;

        internal bool IsDisposed => Volatile.Read(ref disposed) == 1;

        /// <summary>
        /// Takes the oldest request. Its recipients are the players who are on this shard now. It is forwarded to those who
        /// have left.
        /// </summary>
        public bool TryDequeue([NotNullWhen(true)] out Request<T>? request)
        {
            request = null;
            while (request == null && waiting.TryDequeue(out var next))
            {
                var (value, delivery, dispatcher) = next;
                var recipients = dispatcher.ResolveRecipients(delivery, out var absent);
                if (recipients != null) request = new Request<T>(value, delivery, form, recipients, dispatcher);
                dispatcher.Finish(delivery, absent);
            }
            return request != null;
        }

        /// <summary>
        /// Stops collecting. Each request that is still waiting is dropped with an <see cref="ErrorCodes.UnknownType"/> error.
        /// </summary>
        public void Dispose()
        {
            Interlocked.Exchange(ref disposed, 1);
            while (waiting.TryDequeue(out var next)) next.Dispatcher.DropForType(next.Delivery);
        }

        internal void Add(T value, Delivery delivery, Dispatcher dispatcher)
        {
            if (HasRoom) waiting.Enqueue((value, delivery, dispatcher));
            else dispatcher.Drop(delivery, ErrorCodes.QueueFull, $"the queue for type {Texts.Quote(delivery.Type)} is full");
            if (IsDisposed) Dispose(); // another thread has just disposed of the queue, and the request would never be acknowledged
        }
    }
}
