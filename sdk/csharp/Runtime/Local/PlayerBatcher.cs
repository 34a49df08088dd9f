using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>One try of one item of /v1/players/batch.</summary>
    internal sealed class BatchItem
    {
        public const string Connects = "connects", Disconnects = "disconnects", Opened = "opened", TakeBacks = "take_backs";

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

        /// <summary>The node named this item in its failure. One of the whole request says nothing about the item.</summary>
        public bool FailedAlone { get; set; }

        public void Finish(Json reply, ShardwardenException? error)
        {
            lock (gate) done(reply, error);
        }
    }

    /// <summary>
    /// Sends connects, disconnects, written intervals and take-backs in batches, several at once. An item is
    /// written when its batch leaves, and is tried once. It hears of a failure after a pause, and may then be added again.
    /// </summary>
    internal sealed class PlayerBatcher
    {
        private const int MaxUnderWay = 16, MaxWaitingConnects = 32;

        // A busy node must get through all that is under way within NodeTimeout, or the retries would only add to it.
        private const int BatchItems = 256, BatchBytes = 512 << 10;

        private static readonly TimeSpan AskAgainAfter = TimeSpan.FromMilliseconds(50), LongestHandover = TimeSpan.FromSeconds(5);

        // Its callers bound it: each stay and each take-back has few entries.
        private readonly ConcurrentQueue<Func<BatchItem?>> waiting = new();
        private readonly SemaphoreSlim waitingConnects = new SemaphoreSlim(MaxWaitingConnects);
        private readonly Backoff backoff = new Backoff();
        private readonly Cluster cluster;
        private readonly Mailbox mailbox;
        private readonly Pipeline pipeline;

        public PlayerBatcher(Cluster cluster, Mailbox mailbox)
        {
            this.cluster = cluster;
            this.mailbox = mailbox;
            pipeline = new Pipeline(MaxUnderWay, StartBatch, cluster.Life);
        }

        /// <summary>write returns null if there is nothing to send any more.</summary>
        public void Add(Func<BatchItem?> write)
        {
            waiting.Enqueue(write);
            pipeline.Wake();
        }

        /// <summary>Sends a connect alone, which waits for its hand-over. If too many do, it asks in a later batch.</summary>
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
            while (items.Count < BatchItems && bytes < BatchBytes && waiting.TryDequeue(out var write))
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
                failed = Deliver(lists, await cluster.PostOnce("/v1/players/batch", body));
            }
            catch (ShardwardenException error)
            {
                await Fail(items.Select(item => (item, error)).ToArray());
                return;
            }
            if (failed.Count == 0) backoff.Reset();
            // An item that is refused for good must not hold one of the few places for a request.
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

        /// <summary>The failures are all temporary, or none is.</summary>
        private async Task Fail((BatchItem Item, ShardwardenException Error)[] failures)
        {
            if (failures.Length == 0) return;
            var first = failures[0];
            if (!first.Error.IsTemporary) mailbox.ReportOnce($"a request for {first.Item.List}", first.Error);
            await Task.Delay(backoff.After(first.Error), cluster.Life);
            foreach (var (item, error) in failures) item.Finish(Json.Null, error);
        }
    }
}
