using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// Has a node judge calls, in order. There is no timer: a lone call leaves at once,
    /// and those that arrive during its round trip share the next.
    /// </summary>
    internal sealed class CheckBatcher
    {
        private const int MaxWaiting = 32768, MaxWaitingChars = 32 << 20;
        private const int BatchCalls = 2048, BatchChars = 1 << 20; // a character is at most three bytes

        private readonly Queue<(string Call, Deadline Deadline, Answer Done)> waiting = new();
        private readonly Cluster cluster;
        private readonly Worker worker;
        private int waitingChars;

        public CheckBatcher(Cluster cluster) => (this.cluster, worker) = (cluster, new Worker(SendBatch));

        /// <summary>Gives a node's verdict, or else why there is none.</summary>
        public delegate void Answer(Verdict verdict, string? failure);

        /// <summary>Calls done once, on any thread.</summary>
        public void Ask(string call, Answer done)
        {
            lock (waiting)
            {
                if (waiting.Count >= MaxWaiting || waitingChars >= MaxWaitingChars)
                {
                    done(default, "too many calls wait for one");
                    return;
                }
                waiting.Enqueue((call, cluster.NewDeadline(), done));
                waitingChars += call.Length;
            }
            worker.Wake();
        }

        private async Task<bool> SendBatch()
        {
            string[] batch;
            Deadline deadline;
            lock (waiting)
            {
                if (waiting.Count == 0) return false;
                var chars = 0;
                batch = waiting.Select(entry => entry.Call).Take(BatchCalls).TakeWhile(call => (chars += call.Length) <= BatchChars).ToArray();
                deadline = waiting.Peek().Deadline;
            }
            try
            {
                var verdicts = (await cluster.Post("/v1/check", cluster.Body().RawList("calls", batch), deadline))["verdicts"].Items;
                if (verdicts.Count != batch.Length) throw ShardwardenException.Unavailable($"{verdicts.Count} verdicts came for {batch.Length} calls");
                foreach (var verdict in verdicts) Finish(Verdict.FromJson(verdict), null);
            }
            catch (Exception error)
            {
                // When the oldest call's time is up, the younger ones get another try.
                var timedOut = deadline.Passed;
                for (var i = 0; i < batch.Length && (!timedOut || OldestIsDue()); i++) Finish(default, ShardwardenException.From(error).Detail);
            }
            return true;
        }

        private bool OldestIsDue()
        {
            lock (waiting) return waiting.Peek().Deadline.Passed;
        }

        private void Finish(Verdict verdict, string? failure)
        {
            lock (waiting)
            {
                var (call, _, done) = waiting.Dequeue();
                waitingChars -= call.Length;
                done(verdict, failure);
            }
        }
    }
}
