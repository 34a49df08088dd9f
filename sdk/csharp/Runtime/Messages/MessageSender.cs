using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>Sends messages to the cluster in batches. Only one batch is in flight, which keeps the messages in order.</summary>
    internal sealed class MessageSender
    {
        private const int MaxBatchMessages = 4096;
        private const int MaxBatchNames = 65536;
        private const int MaxBatchBytes = 3 << 20;

        // The cluster remembers a request's id for 30 seconds. A later retry could deliver the messages twice.
        private static readonly TimeSpan RetryFor = TimeSpan.FromSeconds(25);

        private readonly Queue<(string Json, int Names, Action<SendResult> Finish)> waiting = new();
        private readonly Cluster cluster;
        private int batchLimit = MaxBatchMessages;

        public MessageSender(Cluster cluster)
        {
            this.cluster = cluster;
            Worker = new Worker(SendBatch);
        }

        public Worker Worker { get; }

        /// <summary>Queues a message that lists this many identities and shards. The outbox bounds the queue.</summary>
        public void Add(string json, int names, Action<SendResult> finish)
        {
            lock (waiting) waiting.Enqueue((json, names, finish));
        }

        private static SendResult Read(Json result)
        {
            var refusal = result["accepted"].Bool ? null : Refusal.FromJson(result);
            return new SendResult(refusal, result["targets"].List(TargetOutcome.FromJson), result["id"].Text);
        }

        /// <summary>
        /// Returns the oldest messages that fit into a request, and at least one if any is waiting. They stay in the queue.
        /// </summary>
        private string[] NextBatch()
        {
            var batch = new List<string>();
            var names = 0;
            var bytes = 0;
            lock (waiting)
            {
                foreach (var message in waiting.Take(batchLimit))
                {
                    names += message.Names;
                    bytes += Encoding.UTF8.GetByteCount(message.Json);
                    if (batch.Count > 0 && (names > MaxBatchNames || bytes > MaxBatchBytes)) break;
                    batch.Add(message.Json);
                }
            }
            return batch.ToArray();
        }

        private async Task<bool> SendBatch()
        {
            var batch = NextBatch();
            if (batch.Length == 0) return false;
            SendResult[] results;
            try
            {
                var body = cluster.Body().Add("request_id", cluster.NewId()).RawList("messages", batch);
                var reply = await cluster.Post("/v1/messages/send", body, Deadline.In(RetryFor));
                results = reply["results"].List(Read);
                if (results.Length != batch.Length) throw ShardwardenException.Unavailable($"{results.Length} results came for {batch.Length} messages");
            }
            catch (ShardwardenException error) when (error.Code == ErrorCodes.LimitExceeded && batch.Length > 1)
            {
                // A node also limits the copies that one request makes, which the client cannot count. Nothing was sent, so try half.
                batchLimit = batch.Length / 2;
                return true;
            }
            catch (Exception error)
            {
                var failure = ShardwardenException.From(error);
                results = Enumerable.Repeat(new SendResult(new Refusal(failure.Code, failure.Detail)), batch.Length).ToArray();
            }
            batchLimit = Math.Min(2 * batchLimit, MaxBatchMessages);
            foreach (var result in results)
            {
                lock (waiting) waiting.Dequeue().Finish(result);
            }
            return true;
        }
    }
}
