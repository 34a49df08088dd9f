using System;
using System.Collections.Concurrent;
using System.Diagnostics.CodeAnalysis;
using System.Threading;

namespace Shardwarden
{
    /// <summary>
    /// Requests that Pump has put aside, for the game to take when it likes, on any thread. Take them
    /// regularly: what waits here is not acknowledged, and in the end the shard's whole inbox waits too.
    /// </summary>
    public sealed class RequestQueue<T> : IDisposable
    {
        private readonly ConcurrentQueue<(T Value, Delivery Delivery, Dispatcher Dispatcher)> waiting = new();
        private readonly PayloadForm form;
        private readonly int capacity;
        private int disposed;

        internal RequestQueue(PayloadForm form, int capacity) => (this.form, this.capacity) = (form, capacity);

        /// <summary>How many wait. Fewer may be taken, if their players have left or they are repeats.</summary>
        public int Count => waiting.Count;

        internal bool HasRoom => Count < capacity;

        internal bool IsDisposed => Volatile.Read(ref disposed) == 1;

        /// <summary>Takes the oldest. It is for the players who are here now, and follows those who have left.</summary>
        public bool TryDequeue([NotNullWhen(true)] out Request<T>? request)
        {
            request = null;
            while (request == null && waiting.TryDequeue(out var next))
            {
                var (value, delivery, dispatcher) = next;
                if (dispatcher.Claim(delivery, out var absent) is { } recipients) request = new Request<T>(value, delivery, form, recipients, dispatcher);
                dispatcher.Finish(delivery, absent);
            }
            return request != null;
        }

        /// <summary>Stops collecting. Each request that still waits becomes an unknown_type error.</summary>
        public void Dispose()
        {
            Interlocked.Exchange(ref disposed, 1);
            while (waiting.TryDequeue(out var next)) next.Dispatcher.DropForType(next.Delivery);
        }

        internal void Add(T value, Delivery delivery, Dispatcher dispatcher)
        {
            if (HasRoom) waiting.Enqueue((value, delivery, dispatcher));
            else dispatcher.Drop(delivery, ErrorCodes.QueueFull, $"the queue for type {Texts.Quote(delivery.Type)} is full");
            if (IsDisposed) Dispose(); // by another thread just now; left here, it would never be acknowledged
        }
    }
}
