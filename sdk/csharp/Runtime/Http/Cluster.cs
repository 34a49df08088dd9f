using System;
using System.Globalization;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>Makes requests to whichever node answers. Each must be safe to repeat.</summary>
    internal sealed class Cluster : IDisposable
    {
        private static readonly TimeSpan FirstPause = TimeSpan.FromMilliseconds(10), MaxPause = TimeSpan.FromMilliseconds(250);

        private readonly CancellationTokenSource life = new CancellationTokenSource();
        private readonly string idPrefix = Guid.NewGuid().ToString("N");
        private readonly Nodes nodes;
        private readonly Transport transport;
        private long idCount;
        private volatile bool knowsLocalStays;

        public Cluster(ShardConfig config) => (Config, nodes, transport) = (config, new Nodes(config), new Transport(config));

        public ShardConfig Config { get; }

        public CancellationToken Life => life.Token;

        /// <summary>The node in use was last seen to know the fields and routes that came with local stays. Older nodes refuse them.</summary>
        public bool KnowsLocalStays
        {
            get => knowsLocalStays;
            set => knowsLocalStays = value;
        }

        /// <summary>Returns an id that is unique among all clients.</summary>
        public string NewId() => idPrefix + Interlocked.Increment(ref idCount).ToString("x", CultureInfo.InvariantCulture);

        /// <summary>Begins the body of a request from this shard.</summary>
        public JsonObject Body() => new JsonObject().Add("shard", Config.Shard);

        public Deadline NewDeadline() => Deadline.In(Config.Timeout);

        /// <summary>Sends a request to one node after another, until one gives an answer other than unavailable.</summary>
        /// <param name="route">The path.</param>
        /// <param name="write">Writes the request for each try.</param>
        /// <param name="deadline">For all attempts together.</param>
        /// <param name="slowBy">How much longer than NodeTimeout a healthy node may take.</param>
        public async Task<Json> Post(string route, Func<JsonObject> write, Deadline deadline, TimeSpan slowBy = default)
        {
            var failure = ShardwardenException.Unavailable("the request timed out behind others");
            var (pause, tlsFailures) = (FirstPause, 0);
            for (var tries = 1; !deadline.Passed; tries++)
            {
                Life.ThrowIfCancellationRequested();
                var (link, borne) = (nodes.Current, Deadline.In(Config.Timeout / 2));
                try
                {
                    return await Try(link, route, write(), Shorter(Config.NodeTimeout + slowBy, deadline.Left));
                }
                catch (ShardwardenException error) when (error.Code == ErrorCodes.Unavailable)
                {
                    // A node is not to blame for a deadline that left it little time.
                    if (!deadline.Passed || borne.Passed) nodes.Leave(link);
                    if (deadline.Passed) throw tries == 1 ? error : failure; // the cause before the deadline says more
                    failure = error;
                    tlsFailures = Transport.IsTlsFailure(error) ? tlsFailures + 1 : 0;
                }
                // A node that dies in a handshake fails it too, but only once.
                if (tlsFailures > nodes.Count)
                {
                    throw new ShardwardenException(ErrorCodes.Unauthenticated,
                        $"TLS failed; check Authority, ClientCertificate and the nodes' --tls-cert: {failure.Detail}", failure.InnerException);
                }
                if (tries % nodes.Count != 0) continue;
                await Task.Delay(Shorter(pause, deadline.Left), Life); // every node has had its turn
                pause = Shorter(pause + pause, MaxPause);
            }
            throw failure;
        }

        public Task<Json> Post(string route, JsonObject body, Deadline deadline, TimeSpan slowBy = default) => Post(route, () => body, deadline, slowBy);

        public Task<Json> Post(string route, JsonObject body) => Post(route, body, NewDeadline());

        /// <summary>Sends a request that has fields which older nodes refuse. If one does, it sends the request without them.</summary>
        public async Task<Json> PostToAnyVersion(string route, Func<bool, JsonObject> write, bool withNewFields, Deadline deadline, TimeSpan slowBy = default)
        {
            try
            {
                return await Post(route, () => write(withNewFields), deadline, slowBy);
            }
            catch (ShardwardenException error) when (withNewFields && IsAboutUnknownField(error))
            {
                KnowsLocalStays = false;
                return await Post(route, () => write(false), deadline, slowBy);
            }
        }

        /// <summary>Makes one try, for a caller that repeats by itself. After a failure, the next try goes to another node.</summary>
        public async Task<Json> PostOnce(string route, JsonObject body, TimeSpan slowBy = default)
        {
            var link = nodes.Current;
            try
            {
                return await Try(link, route, body, Config.NodeTimeout + slowBy);
            }
            catch (ShardwardenException error) when (error.IsTemporary)
            {
                nodes.Leave(link);
                throw;
            }
        }

        /// <summary>Follows nodes that join and leave.</summary>
        public async Task Discover()
        {
            if (!Config.Discover) return;
            var status = await Post("/v1/cluster/status", new JsonObject().Add("quick", true));
            nodes.Learn(status["members"].List(member => member["address"].Text));
        }

        public void Dispose()
        {
            life.Cancel();
            transport.Dispose();
        }

        private async Task<Json> Try(Link link, string route, JsonObject body, TimeSpan timeout)
        {
            using var attempt = CancellationTokenSource.CreateLinkedTokenSource(Life, link.Ended.Token);
            attempt.CancelAfter(timeout);
            return await transport.Post(link.Node, route, Encode(body), attempt.Token);
        }

        private static bool IsAboutUnknownField(ShardwardenException error) =>
            error.Code == ErrorCodes.InvalidArgument && error.Detail.Contains("is not a known field", StringComparison.Ordinal);

        private static byte[] Encode(JsonObject body)
        {
            try
            {
                return Texts.Utf8.GetBytes(body.ToString());
            }
            catch (EncoderFallbackException)
            {
                throw ShardwardenException.Invalid("a string of the request holds half of a surrogate pair");
            }
        }

        private static TimeSpan Shorter(TimeSpan a, TimeSpan b) => a < b ? a : b;
    }
}
