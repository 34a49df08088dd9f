using System;
using System.Collections.Concurrent;

namespace Shardwarden
{
    /// <summary>
    /// Receives the calls and messages of one RPC id. It can take several payload types, each with several callbacks or one
    /// queue.
    /// </summary>
    public sealed class Handler
    {
        private readonly ConcurrentDictionary<string, Route> routes = new ConcurrentDictionary<string, Route>();

        internal Handler() { }

        /// <summary>
        /// Registers a callback that <see cref="ShardClient.Pump"/> runs for each request of this type. Dispose of the result
        /// to remove it. If several types have the same name, the codec of the first one decodes for all.
        /// </summary>
        /// <exception cref="InvalidOperationException">The type already has a queue from <see cref="Collect"/>.</exception>
        public IDisposable On<T>(PayloadType<T> type, Action<Request<T>> callback) =>
            RouteOf(type).Subscribe(callback ?? throw new ArgumentNullException(nameof(callback)));

        /// <summary>
        /// Returns a queue into which <see cref="ShardClient.Pump"/> puts each request of this type. While the queue is full, a
        /// message for it waits, and so do the messages behind that one. A player's call is dropped instead, with an error.
        /// </summary>
        /// <exception cref="InvalidOperationException">The type already has callbacks or a queue.</exception>
        public RequestQueue<T> Collect<T>(PayloadType<T> type, int capacity = 4096) =>
            RouteOf(type).Collect(capacity > 0 ? capacity : throw new ArgumentOutOfRangeException(nameof(capacity)));

        internal Route? Find(string type) => routes.TryGetValue(type, out var route) && route.InUse ? route : null;

        private Route<T> RouteOf<T>(PayloadType<T> type)
        {
            if (type == null) throw new ArgumentNullException(nameof(type));
            var route = routes.GetOrAdd(type.Name, new Route<T>(type));
            return route as Route<T> ?? throw new ArgumentException($"this handler reads {Texts.Quote(type.Name)} as another type", nameof(type));
        }
    }
}
