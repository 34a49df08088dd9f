using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>One attempt of one item of /v1/players/batch.</summary>
    internal sealed class BatchItem
    {
        public const string Connects = "connects";
        public const string Disconnects = "disconnects";
        public const string Opened = "opened";
        public const string TakeBacks = "take_backs";

        private readonly object gate;
        private readonly Action<Json, ShardwardenException?> done;

        /// <summary>done is called once, under the lock on gate, with the reply or the failure.</summary>
        public BatchItem(string list, JsonObject body, object gate, Action<Json, ShardwardenException?> done)
        {
            List = list;
            Body = body;
            this.gate = gate;
            this.done = done;
        }

        public string List { get; }

        public JsonObject Body { get; }

        /// <summary>The node refused this item in particular, as opposed to the whole request.</summary>
        public bool FailedAlone { get; set; }

        public void Finish(Json reply, ShardwardenException? error)
        {
            lock (gate) done(reply, error);
        }
    }

    /// <summary>
    /// Sends connects, disconnects, written intervals and take-backs in batches, with several batches in flight. An item is
    /// built just before its batch is sent, and gets one attempt. A failure is passed to the item after a backoff pause, and
    /// its owner may then add it again.
    /// </summary>
    internal sealed class PlayerBatcher
    {
        private const int MaxInFlight = 16;
        private const int MaxWaitingConnects = 32;

        // Small enough for a busy node to answer all batches in flight within NodeTimeout. Otherwise retries would add to its load.
        private const int MaxBatchItems = 256;
        private const int MaxBatchBytes = 512 << 10;

        private static readonly TimeSpan AskAgainAfter = TimeSpan.FromMilliseconds(50);
        private static readonly TimeSpan LongestHandover = TimeSpan.FromSeconds(5);

        // Bounded by the callers: each stay and each take-back has only a few entries at a time.
        private readonly ConcurrentQueue<Func<BatchItem?>> waiting = new();
        private readonly SemaphoreSlim waitingConnects = new SemaphoreSlim(MaxWaitingConnects);
        private readonly Backoff backoff = new Backoff();
        private readonly Cluster cluster;
        private readonly CallbackQueue callbacks;
        private readonly Pipeline pipeline;

        public PlayerBatcher(Cluster cluster, CallbackQueue callbacks)
        {
            this.cluster = cluster;
            this.callbacks = callbacks;
            pipeline = new Pipeline(MaxInFlight, StartBatch, cluster.Stopping);
        }

        /// <summary>Queues an item. write builds it, or returns null if there is nothing to send any more.</summary>
        public void Add(Func<BatchItem?> write)
        {
            waiting.Enqueue(write);
            pipeline.Wake();
        }

        /// <summary>
        /// Sends a connect in a request of its own, which waits at the node for the hand-over. If too many are waiting, it
        /// polls in a later batch instead.
        /// </summary>
        public void AddWaitingConnect(Func<BatchItem?> write)
        {
            if (waitingConnects.Wait(0)) Task.Run(() => SendAlone(write));
            else Task.Delay(AskAgainAfter).ContinueWith(_ => Add(write), TaskScheduler.Default);
        }

        private async Task SendAlone(Func<BatchItem?> write)
        {
            var item = write();
            try
            {
                item?.Finish(await cluster.PostOnce("/v1/players/connect", item.Body, LongestHandover), null);
            }
            catch (ShardwardenException error)
            {
                await Fail(new[] { (item!, error) });
            }
            finally
            {
                waitingConnects.Release();
            }
        }

        private Task? StartBatch()
        {
            var items = new List<BatchItem>();
            var bytes = 0;
            while (items.Count < MaxBatchItems && bytes < MaxBatchBytes && waiting.TryDequeue(out var write))
            {
                var item = write();
                if (item == null) continue;
                items.Add(item);
                bytes += Encoding.UTF8.GetByteCount(item.Body.ToString());
            }
            return items.Count == 0 ? null : Send(items);
        }

        private async Task Send(List<BatchItem> items)
        {
            var lists = items.GroupBy(item => item.List).ToDictionary(list => list.Key, list => list.ToArray());
            var body = cluster.Body();
            foreach (var list in lists) body.Add(list.Key, list.Value.Select(item => item.Body));
            List<(BatchItem Item, ShardwardenException Error)> failed;
            try
            {
                var reply = await cluster.PostOnce("/v1/players/batch", body);
                failed = Deliver(lists, reply);
            }
            catch (ShardwardenException error)
            {
                await Fail(items.Select(item => (item, error)).ToArray());
                return;
            }
            if (failed.Count == 0) backoff.Reset();
            // Not awaited: the long pause after a permanent error must not take up one of the pipeline's few slots.
            _ = Fail(failed.Where(failure => !failure.Error.IsTemporary).ToArray());
            await Fail(failed.Where(failure => failure.Error.IsTemporary).ToArray());
        }

        /// <summary>Gives each item its reply, and returns those that failed.</summary>
        private static List<(BatchItem Item, ShardwardenException Error)> Deliver(Dictionary<string, BatchItem[]> lists, Json reply)
        {
            var errors = new Dictionary<(string List, int Index), Json>();
            foreach (var failure in reply["failures"].Items) errors[(failure["list"].Text, failure["index"].Int)] = failure["error"];
            var failed = new List<(BatchItem, ShardwardenException)>();
            foreach (var list in lists)
            {
                var replies = reply[list.Key].Items;
                var hasReplies = list.Key is BatchItem.Connects or BatchItem.Disconnects;
                for (var i = 0; i < list.Value.Length; i++)
                {
                    var item = list.Value[i];
                    item.FailedAlone = errors.TryGetValue((list.Key, i), out var error);
                    if (item.FailedAlone) failed.Add((item, ShardwardenException.FromJson(error!)));
                    else if (!hasReplies) item.Finish(Json.Null, null);
                    else if (i < replies.Count) item.Finish(replies[i], null);
                    else failed.Add((item, ShardwardenException.Unavailable($"{replies.Count} replies came for {list.Value.Length} {list.Key}")));
                }
            }
            return failed;
        }

        /// <summary>Pauses, and then passes each item its error. The errors must be all temporary or all permanent.</summary>
        private async Task Fail((BatchItem Item, ShardwardenException Error)[] failures)
        {
            if (failures.Length == 0) return;
            var first = failures[0];
            if (!first.Error.IsTemporary) callbacks.ReportOnce($"a request for {first.Item.List}", first.Error);
            await Task.Delay(backoff.After(first.Error), cluster.Stopping);
            foreach (var (item, error) in failures) item.Finish(Json.Null, error);
        }
    }
}
