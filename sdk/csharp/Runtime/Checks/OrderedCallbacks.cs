using System;
using System.Collections.Generic;
using System.Threading;

namespace Shardwarden
{
    /// <summary>Makes Pump run the callbacks of one key in the order of their calls, whichever verdict is known first.</summary>
    internal sealed class OrderedCallbacks<TKey> where TKey : notnull
    {
        private readonly Dictionary<TKey, KeyQueue> queues = new Dictionary<TKey, KeyQueue>();
        private readonly CallbackQueue callbacks;
        private int count;

        public OrderedCallbacks(CallbackQueue callbacks) => this.callbacks = callbacks;

        /// <summary>How many callbacks have not run yet.</summary>
        public int Count => Volatile.Read(ref count);

        public bool IsWaiting(TKey key)
        {
            lock (queues) return queues.ContainsKey(key);
        }

        /// <summary>Reserves the key's next place for done. Call the returned action once, on any thread, with the verdict.</summary>
        public Action<Verdict> Reserve(TKey key, Action<Verdict>? done, int rpcId)
        {
            callbacks.Reserve();
            var slot = new Slot();
            KeyQueue queue;
            lock (queues)
            {
                if (!queues.TryGetValue(key, out queue))
                {
                    queue = new KeyQueue();
                    queues[key] = queue;
                }
                queue.Unposted.Enqueue(slot);
                queue.NotRun++;
                count++;
            }
            return verdict => Release(queue, slot, () =>
            {
                Remove(key, queue);
                callbacks.InvokeSafely(done, verdict, rpcId);
            });
        }

        private void Release(KeyQueue queue, Slot slot, Action callback)
        {
            lock (queues)
            {
                slot.Callback = callback;
                while (queue.Unposted.TryPeek(out var first) && first.Callback != null)
                {
                    queue.Unposted.Dequeue();
                    callbacks.Post(first.Callback);
                }
            }
        }

        private void Remove(TKey key, KeyQueue queue)
        {
            lock (queues)
            {
                count--;
                queue.NotRun--;
                if (queue.NotRun == 0) queues.Remove(key);
            }
        }

        private sealed class KeyQueue
        {
            public Queue<Slot> Unposted { get; } = new Queue<Slot>();

            public int NotRun { get; set; }
        }

        private sealed class Slot
        {
            public Action? Callback { get; set; }
        }
    }
}
