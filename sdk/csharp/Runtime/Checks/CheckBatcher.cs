using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// Has a node judge calls. A lone call leaves at once, and calls that come together share a request.
    /// Several requests are under way, so that a call reaches the store as evenly as it was made.
    /// </summary>
    internal sealed class CheckBatcher
    {
        private const int MaxUnderWay = 64;
        private const int MaxWaiting = 32768, MaxWaitingChars = 32 << 20;
        private const int BatchCalls = 2048, BatchChars = 1 << 20; // a character is at most three bytes

        private readonly object gate = new object();
        private readonly Dictionary<(string Sender, IntervalKey Key), PendingCheck> lastSent = new();
        private readonly Backoff backoff = new Backoff();
        private readonly Cluster cluster;
        private readonly Action<PendingCheck, Verdict?> finished;
        private readonly Pipeline pipeline;
        private List<PendingCheck> unsent = new List<PendingCheck>();
        private int waiting, waitingChars;
        private long requests;

        /// <param name="cluster">The nodes.</param>
        /// <param name="finished">Gets each check once, with a node's verdict, or with null if the batcher gave up.</param>
        public CheckBatcher(Cluster cluster, Action<PendingCheck, Verdict?> finished)
        {
            this.cluster = cluster;
            this.finished = finished;
            pipeline = new Pipeline(MaxUnderWay, StartBatch, cluster.Life);
        }

        /// <summary>Returns false if too many calls are waiting.</summary>
        public bool TryAdd(PendingCheck check)
        {
            lock (gate)
            {
                if (waiting >= MaxWaiting || waitingChars >= MaxWaitingChars) return false;
                waiting++;
                waitingChars += check.Json.Length;
                unsent.Add(check);
            }
            pipeline.Wake();
            return true;
        }

        private Task? StartBatch()
        {
            var batch = new List<PendingCheck>();
            var overdue = new List<PendingCheck>();
            lock (gate)
            {
                var kept = new List<PendingCheck>();
                var chars = 0;
                requests++;
                foreach (var check in unsent)
                {
                    if (batch.Count == BatchCalls || chars >= BatchChars) kept.Add(check);
                    else if (check.Deadline.Passed) overdue.Add(check);
                    else if (CouldOvertake(check)) kept.Add(check);
                    else chars += Take(check, batch);
                }
                unsent = kept;
            }
            foreach (var check in overdue) Finish(check, null);
            if (overdue.Count > 0) pipeline.Wake(); // for the calls that waited behind them
            return batch.Count == 0 ? null : Send(batch);
        }

        private int Take(PendingCheck check, List<PendingCheck> batch)
        {
            check.Request = requests;
            check.SentAt = Deadline.Now;
            lastSent[(check.Sender, check.Key)] = check;
            batch.Add(check);
            return check.Json.Length;
        }

        /// <summary>Of two calls that are far too close for both to pass, the first should. So the second waits for its verdict.</summary>
        private bool CouldOvertake(PendingCheck check)
        {
            if (check.Rule == null || check.Request != 0) return false;
            if (!lastSent.TryGetValue((check.Sender, check.Key), out var earlier) || earlier.Request == requests) return false;
            return (check.MadeAt - earlier.MadeAt).Ticks < (check.Rule.Interval - check.Rule.Slack) / 2;
        }

        private async Task Send(List<PendingCheck> batch)
        {
            var body = cluster.Body().RawList("calls", batch.Select(check => check.Json));
            var deadline = batch.OrderBy(check => check.MadeAt).First().Deadline;
            var again = new List<PendingCheck>();
            JsonObject CountTry()
            {
                foreach (var check in batch) check.TriesInDoubt++;
                return body;
            }
            try
            {
                var verdicts = (await cluster.Post("/v1/check", CountTry, deadline))["verdicts"].Items;
                if (verdicts.Count != batch.Count) throw ShardwardenException.Unavailable($"{verdicts.Count} verdicts came for {batch.Count} calls");
                for (var i = 0; i < batch.Count; i++) Hear(batch[i], verdicts[i], again);
            }
            catch (ShardwardenException error)
            {
                foreach (var check in batch) Fail(check, error, again);
            }
            if (again.Count == 0)
            {
                backoff.Reset();
                return;
            }
            await Task.Delay(backoff.Next(), cluster.Life);
            lock (gate) unsent.InsertRange(0, again);
        }

        private void Hear(PendingCheck check, Json json, List<PendingCheck> again)
        {
            var verdict = Verdict.FromJson(json);
            if (verdict.Reason == Reasons.Unavailable && !json["overloaded"].Bool)
            {
                // The store may have opened the interval. If so, it accepts the same call id again.
                check.Failure = verdict.Ruling.Message;
                again.Add(check);
                return;
            }
            check.TriesInDoubt--;
            Finish(check, verdict);
        }

        private void Fail(PendingCheck check, ShardwardenException error, List<PendingCheck> again)
        {
            check.Failure = error.Detail;
            if (error.IsTemporary)
            {
                again.Add(check); // when the oldest call's time is up, the younger ones get another try
                return;
            }
            check.TriesInDoubt--;
            Finish(check, null);
        }

        private void Finish(PendingCheck check, Verdict? verdict)
        {
            lock (gate)
            {
                waiting--;
                waitingChars -= check.Json.Length;
                var key = (check.Sender, check.Key);
                if (lastSent.GetValueOrDefault(key) == check) lastSent.Remove(key);
            }
            finished(check, verdict);
        }
    }
}
