using System;
using System.Collections.Generic;
using System.Diagnostics.CodeAnalysis;

namespace Shardwarden
{
    /// <summary>Deliveries that wait for Pump.</summary>
    internal sealed class DeliveryQueue
    {
        private const int MaxBytes = 32 << 20;

        private readonly Queue<Delivery> deliveries = new Queue<Delivery>();
        private int bytes;

        public int Count
        {
            get { lock (deliveries) return deliveries.Count; }
        }

        /// <summary>Ignores the limit, for a caller that has its own.</summary>
        public void Add(Delivery delivery)
        {
            lock (deliveries)
            {
                deliveries.Enqueue(delivery);
                bytes += delivery.Size;
            }
        }

        public bool TryAdd(Delivery delivery)
        {
            lock (deliveries)
            {
                if (bytes + delivery.Size > MaxBytes) return false;
                Add(delivery);
                return true;
            }
        }

        /// <summary>Takes the oldest delivery, unless there is none or it is not ready.</summary>
        public bool TryTake(Predicate<Delivery> isReady, [NotNullWhen(true)] out Delivery? delivery)
        {
            lock (deliveries)
            {
                if (!deliveries.TryPeek(out delivery) || !isReady(delivery)) return false;
                deliveries.Dequeue();
                bytes -= delivery.Size;
                return true;
            }
        }
    }
}
