using System;
using System.Linq;

namespace Shardwarden
{
    internal abstract class Route
    {
        public abstract bool InUse { get; }

        public abstract bool HasRoom { get; }

        /// <summary>Decodes once for all callbacks, or for the queue.</summary>
        public abstract void Deliver(Delivery delivery, Dispatcher dispatcher);
    }

    /// <summary>
    /// The callbacks or the queue for one payload type of one handler. It cannot have both: if a player left after the
    /// callbacks ran but before the request was dequeued, the callbacks would run again on the next shard.
    /// </summary>
    internal sealed class Route<T> : Route
    {
        private readonly object gate = new object();
        private readonly PayloadType<T> type;
        private volatile Subscriber[] subscribers = Array.Empty<Subscriber>(); // copied on write, so a callback may subscribe
        private volatile RequestQueue<T>? lastQueue;

        public Route(PayloadType<T> type) => this.type = type;

        public override bool InUse => subscribers.Length > 0 || Queue != null;

        public override bool HasRoom => Queue?.HasRoom != false;

        private RequestQueue<T>? Queue => lastQueue is { IsDisposed: false } queue ? queue : null;

        public IDisposable Subscribe(Action<Request<T>> callback)
        {
            var subscriber = new Subscriber(this, callback);
            lock (gate)
            {
                if (Queue != null) throw AlreadyInUse();
                subscribers = subscribers.Append(subscriber).ToArray();
            }
            return subscriber;
        }

        public RequestQueue<T> Collect(int capacity)
        {
            lock (gate)
            {
                if (InUse) throw AlreadyInUse();
                lastQueue = new RequestQueue<T>(type.Form, capacity);
                return lastQueue;
            }
        }

        public override void Deliver(Delivery delivery, Dispatcher dispatcher)
        {
            T value;
            try
            {
                value = type.Decode(delivery.Payload) ?? throw new FormatException("it is null");
            }
            catch (Exception error)
            {
                dispatcher.Drop(delivery, ErrorCodes.PayloadFailure, $"a payload of type {Texts.Quote(type.Name)} does not decode: {error.Message}", error);
                return;
            }
            var current = subscribers;
            if (current.Length == 0)
            {
                if (Queue is { } queue) queue.Add(value, delivery, dispatcher);
                else dispatcher.DropForType(delivery);
                return;
            }
            var recipients = dispatcher.ResolveRecipients(delivery, out var absent);
            if (recipients != null)
            {
                var request = new Request<T>(value, delivery, type.Form, recipients, dispatcher);
                foreach (var subscriber in current) dispatcher.Callbacks.InvokeSafely(subscriber.Callback, request, delivery.RpcId);
            }
            dispatcher.Finish(delivery, absent);
        }

        private InvalidOperationException AlreadyInUse()
        {
            var user = Queue == null ? "callbacks" : "a queue";
            return new InvalidOperationException($"type {Texts.Quote(type.Name)} of this handler may have callbacks or one queue, and has {user}");
        }

        private sealed class Subscriber : IDisposable
        {
            private readonly Route<T> route;

            public Subscriber(Route<T> route, Action<Request<T>> callback)
            {
                this.route = route;
                Callback = callback;
            }

            public Action<Request<T>>? Callback { get; private set; }

            public void Dispose()
            {
                Callback = null;
                lock (route.gate) route.subscribers = route.subscribers.Where(other => other != this).ToArray();
            }
        }
    }
}
