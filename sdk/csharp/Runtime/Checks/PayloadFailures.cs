using System;
using System.Collections.Concurrent;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// Reports payloads that could not be decoded to the cluster. It sends one at a time, so that a flood of them delays no
    /// other request.
    /// </summary>
    internal sealed class PayloadFailures
    {
        private const int MaxWaiting = 1024;

        private readonly ConcurrentQueue<JsonObject> waiting = new ConcurrentQueue<JsonObject>();
        private readonly Cluster cluster;
        private readonly CallbackQueue callbacks;

        public PayloadFailures(Cluster cluster, CallbackQueue callbacks)
        {
            this.cluster = cluster;
            this.callbacks = callbacks;
            Worker = new Worker(SendOne);
        }

        public Worker Worker { get; }

        public void Report(int rpcId, string? identity)
        {
            if (waiting.Count < MaxWaiting) waiting.Enqueue(cluster.Body().Required("rpc_id", rpcId).Add("identity", identity));
            Worker.Wake();
        }

        private async Task<bool> SendOne()
        {
            if (!waiting.TryDequeue(out var report)) return false;
            await callbacks.RunReportingFailure("a report of a payload failure", () => cluster.Post("/v1/payload-failures/report", report));
            return true;
        }
    }
}
