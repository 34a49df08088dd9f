using System;
using System.Collections.Concurrent;
using System.Linq;

namespace Shardwarden
{
    /// <summary>Receives one RPC id: several types of payload, each with several callbacks and queues.</summary>
    public sealed class Handler
    {
        private readonly ConcurrentDictionary<string, Route> routes = new ConcurrentDictionary<string, Route>();

        internal Handler() { }

        /// <summary>Has Pump call back for each request of this type, until the result is disposed. The first codec of a name serves all.</summary>
        public IDisposable On<T>(PayloadType<T> type, Action<Request<T>> callback) =>
            RouteOf(type).Subscribe(callback ?? throw new ArgumentNullException(nameof(callback)), () => true);

        /// <summary>
        /// Has Pump put each request of this type into a queue. While that is full, a message for
        /// it waits and so do those behind it; a player's call is left out, with an error. What is
        /// in the queue counts as delivered, so drain it before its players leave.
        /// </summary>
        public RequestQueue<T> Collect<T>(PayloadType<T> type, int capacity = 4096) =>
            new RequestQueue<T>(RouteOf(type), capacity > 0 ? capacity : throw new ArgumentOutOfRangeException(nameof(capacity)));

        internal Route? Find(string type) => routes.TryGetValue(type, out var route) && route.InUse ? route : null;

        private Route<T> RouteOf<T>(PayloadType<T> type) =>
            routes.GetOrAdd(type.Name, new Route<T>(type)) as Route<T>
            ?? throw new ArgumentException($"this handler reads {Texts.Quote(type.Name)} as another type", nameof(type));
    }

    internal abstract class Route
    {
        public abstract bool InUse { get; }

        public abstract bool HasRoom { get; }

        /// <summary>Decodes once for all subscribers. Returns whether the payload could be read.</summary>
        public abstract bool Deliver(Delivery delivery, Stay[] recipients, Dispatcher dispatcher);
    }

    /// <summary>The subscribers to one type of one handler.</summary>
    internal sealed class Route<T> : Route
    {
        private readonly object gate = new object();
        private readonly PayloadType<T> type;
        private volatile Subscriber[] subscribers = Array.Empty<Subscriber>(); // replaced whole, so a callback may subscribe

        public Route(PayloadType<T> type) => this.type = type;

        public override bool InUse => subscribers.Length > 0;

        public override bool HasRoom => Array.TrueForAll(subscribers, subscriber => subscriber.HasRoom());

        public IDisposable Subscribe(Action<Request<T>> callback, Func<bool> hasRoom)
        {
            var subscriber = new Subscriber(this, callback, hasRoom);
            lock (gate) subscribers = subscribers.Append(subscriber).ToArray();
            return subscriber;
        }

        public override bool Deliver(Delivery delivery, Stay[] recipients, Dispatcher dispatcher)
        {
            var mailbox = dispatcher.Mailbox;
            Request<T> request;
            try
            {
                var value = type.Decode(delivery.Payload) ?? throw new FormatException("it is null");
                request = new Request<T>(value, delivery, type.Form, recipients, dispatcher);
            }
            catch (Exception error)
            {
                mailbox.Report(ErrorCodes.PayloadFailure, $"a payload of type {Texts.Quote(type.Name)} does not decode: {error.Message}", delivery.RpcId, error);
                return false;
            }
            foreach (var subscriber in subscribers)
            {
                if (subscriber.HasRoom()) mailbox.Guard(subscriber.Callback, request, delivery.RpcId);
                else mailbox.Report(ErrorCodes.QueueFull, $"a queue for type {Texts.Quote(type.Name)} is full", delivery.RpcId);
            }
            return true;
        }

        private sealed class Subscriber : IDisposable
        {
            private readonly Route<T> route;

            public Subscriber(Route<T> route, Action<Request<T>> callback, Func<bool> hasRoom) => (this.route, Callback, HasRoom) = (route, callback, hasRoom);

            public Action<Request<T>>? Callback { get; private set; }

            public Func<bool> HasRoom { get; }

            public void Dispose()
            {
                Callback = null;
                lock (route.gate) route.subscribers = route.subscribers.Where(other => other != this).ToArray();
            }
        }
    }
}
