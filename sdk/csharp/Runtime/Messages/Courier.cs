using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>Takes messages to the cluster in batches. One is under way at a time, so that their order holds.</summary>
    internal sealed class Courier
    {
        private const int BatchMessages = 4096, BatchNames = 65536, BatchBytes = 3 << 20;

        // The cluster remembers a request's id for 30 seconds. A later retry could be doubled.
        private static readonly TimeSpan RetryFor = TimeSpan.FromSeconds(25);

        private readonly Queue<(string Json, int Names, Action<SendResult> Finish)> waiting = new();
        private readonly Cluster cluster;
        private int mostMessages = BatchMessages;

        public Courier(Cluster cluster) => (this.cluster, Worker) = (cluster, new Worker(SendBatch));

        public Worker Worker { get; }

        /// <summary>The outbox bounds what is added.</summary>
        public void Add(string json, int names, Action<SendResult> finish)
        {
            lock (waiting) waiting.Enqueue((json, names, finish));
        }

        private static SendResult Read(Json result) =>
            new SendResult(result["accepted"].Bool ? null : Refusal.FromJson(result), result["targets"].List(TargetOutcome.FromJson), result["id"].Text);

        private string[] NextBatch()
        {
            int names = 0, bytes = 0;
            lock (waiting)
            {
                return waiting.Take(mostMessages).TakeWhile((message, index) =>
                {
                    (names, bytes) = (names + message.Names, bytes + Encoding.UTF8.GetByteCount(message.Json));
                    return index == 0 || (names <= BatchNames && bytes <= BatchBytes);
                }).Select(message => message.Json).ToArray();
            }
        }

        private async Task<bool> SendBatch()
        {
            var batch = NextBatch();
            if (batch.Length == 0) return false;
            SendResult[] results;
            try
            {
                var body = cluster.Body().Add("request_id", cluster.NewId()).RawList("messages", batch);
                results = (await cluster.Post("/v1/messages/send", body, Deadline.In(RetryFor)))["results"].List(Read);
                if (results.Length != batch.Length) throw ShardwardenException.Unavailable($"{results.Length} results came for {batch.Length} messages");
            }
            catch (ShardwardenException error) when (error.Code == ErrorCodes.LimitExceeded && batch.Length > 1)
            {
                // A node also bounds the copies that a request makes, which only it can count. Nothing was sent.
                mostMessages = batch.Length / 2;
                return true;
            }
            catch (Exception error)
            {
                var failure = ShardwardenException.From(error);
                results = Enumerable.Repeat(new SendResult(new Refusal(failure.Code, failure.Detail)), batch.Length).ToArray();
            }
            mostMessages = Math.Min(2 * mostMessages, BatchMessages);
            foreach (var result in results)
            {
                lock (waiting) waiting.Dequeue().Finish(result);
            }
            return true;
        }
    }
}
