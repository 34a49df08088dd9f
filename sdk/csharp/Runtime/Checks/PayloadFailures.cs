using System;
using System.Collections.Concurrent;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>Tells the cluster of payloads that did not decode, one at a time, so that a flood of them starves nothing.</summary>
    internal sealed class PayloadFailures
    {
        private const int MaxWaiting = 1024;

        private readonly ConcurrentQueue<JsonObject> waiting = new ConcurrentQueue<JsonObject>();
        private readonly Cluster cluster;
        private readonly Mailbox mailbox;

        public PayloadFailures(Cluster cluster, Mailbox mailbox) => (this.cluster, this.mailbox, Worker) = (cluster, mailbox, new Worker(SendOne));

        public Worker Worker { get; }

        public void Report(int rpcId, string? identity)
        {
            if (waiting.Count < MaxWaiting) waiting.Enqueue(cluster.Body().Required("rpc_id", rpcId).Add("identity", identity));
            Worker.Wake();
        }

        private async Task<bool> SendOne()
        {
            if (!waiting.TryDequeue(out var report)) return false;
            try
            {
                await cluster.Post("/v1/payload-failures/report", report);
            }
            catch (Exception error)
            {
                mailbox.Report("a report of a payload failure", error);
            }
            return true;
        }
    }
}
