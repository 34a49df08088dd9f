using System;
using System.Collections.Concurrent;

namespace Shardwarden
{
    /// <summary>Receives one RPC id: several types of payload, each with several callbacks or one queue.</summary>
    public sealed class Handler
    {
        private readonly ConcurrentDictionary<string, Route> routes = new ConcurrentDictionary<string, Route>();

        internal Handler() { }

        /// <summary>Has Pump call back for each request of this type, until the result is disposed. The first codec of a name serves all.</summary>
        /// <exception cref="InvalidOperationException">The type is collected.</exception>
        public IDisposable On<T>(PayloadType<T> type, Action<Request<T>> callback) =>
            RouteOf(type).Subscribe(callback ?? throw new ArgumentNullException(nameof(callback)));

        /// <summary>
        /// Has Pump put each request of this type into a queue. While that is full, a message for
        /// it waits and so do those behind it; a player's call is left out, with an error.
        /// </summary>
        /// <exception cref="InvalidOperationException">The type has callbacks, or is collected already.</exception>
        public RequestQueue<T> Collect<T>(PayloadType<T> type, int capacity = 4096) =>
            RouteOf(type).Collect(capacity > 0 ? capacity : throw new ArgumentOutOfRangeException(nameof(capacity)));

        internal Route? Find(string type) => routes.TryGetValue(type, out var route) && route.InUse ? route : null;

        private Route<T> RouteOf<T>(PayloadType<T> type) =>
            routes.GetOrAdd((type ?? throw new ArgumentNullException(nameof(type))).Name, new Route<T>(type)) as Route<T>
            ?? throw new ArgumentException($"this handler reads {Texts.Quote(type.Name)} as another type", nameof(type));
    }
}
