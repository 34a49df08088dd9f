using System;
using System.Collections.Generic;
using System.Linq;

namespace Shardwarden
{
    /// <summary>
    /// One joined player's calls that the store decides. It keeps a flood from reaching the cluster: only a few calls for one
    /// key are in flight, and a rate_limited verdict is cached briefly and reused for the others.
    /// </summary>
    internal sealed class StoreCalls
    {
        private const int MaxInFlightPerKey = 8;
        private const int MaxWaiting = 1024;
        private const int MaxCached = 256;

        private static readonly TimeSpan CacheFor = TimeSpan.FromSeconds(1);

        private readonly object gate = new object();
        private readonly Dictionary<IntervalKey, KeyQueue> queues = new();
        private readonly Dictionary<IntervalKey, (TimeSpan Until, TimeSpan RetryAt)> refusals = new();
        private readonly OrderedCallbacks<int> ordered;
        private readonly Decider decider;
        private readonly Checker checker;
        private readonly CallbackQueue callbacks;
        private int lifts;

        public StoreCalls(Decider decider, Checker checker, CallbackQueue callbacks)
        {
            this.decider = decider;
            this.checker = checker;
            this.callbacks = callbacks;
            ordered = new OrderedCallbacks<int>(callbacks);
        }

        /// <summary>Passes the verdict to done, after the earlier verdicts of the same RPC.</summary>
        public void Submit(in Call call, Action<Verdict> done)
        {
            var rpcId = call.RpcId;
            if (TryCached(call, out var verdict))
            {
                Answer(rpcId, verdict, done);
                return;
            }
            if (ordered.Count >= MaxWaiting)
            {
                var result = RuleResult.WithMessage(Reasons.Unavailable, $"{MaxWaiting} calls of this player wait for their verdicts");
                result.Rule = checker.FindRule(rpcId);
                Answer(rpcId, decider.Refuse(rpcId, result), done);
                return;
            }
            var check = checker.Prepare(call);
            check.Done = ordered.Reserve(rpcId, done, rpcId);
            Enqueue(check);
        }

        /// <summary>
        /// Delivers a verdict that is already known, after the earlier ones of the same RPC. If too many are waiting, it comes
        /// at once, out of order.
        /// </summary>
        public void Answer(int rpcId, in Verdict verdict, Action<Verdict> done)
        {
            if (!ordered.IsWaiting(rpcId) || ordered.Count >= MaxWaiting)
            {
                callbacks.InvokeSafely(done, verdict, rpcId);
                return;
            }
            var answer = ordered.Reserve(rpcId, done, rpcId);
            answer(verdict);
        }

        /// <summary>Calls check.Done once, on any thread.</summary>
        public void Enqueue(PendingCheck check)
        {
            lock (gate)
            {
                if (!queues.TryGetValue(check.Key, out var queue))
                {
                    queue = new KeyQueue();
                    queues[check.Key] = queue;
                }
                queue.Waiting.Enqueue(check);
                SendWaiting(check.Key, queue);
            }
        }

        /// <summary>Clears the cache after a lift. Refusals of calls that are still in flight will not be cached either.</summary>
        public void ClearCache()
        {
            lock (gate)
            {
                refusals.Clear();
                lifts++;
            }
        }

        private bool TryCached(in Call call, out Verdict verdict)
        {
            verdict = default;
            var rule = checker.FindRule(call.RpcId);
            // A call with the caller's id may be a retry, which the store accepts again.
            if (rule == null || !string.IsNullOrEmpty(call.CallId)) return false;
            lock (gate) return TryCached(rule, new IntervalKey(rule, call), out verdict);
        }

        private bool TryCached(Rule rule, in IntervalKey key, out Verdict verdict)
        {
            verdict = default;
            var now = Deadline.Now;
            if (!refusals.TryGetValue(key, out var refusal) || now >= refusal.Until) return false;
            var result = new RuleResult { Rule = rule };
            result.RefuseForRate(key, (refusal.RetryAt - now).Ticks);
            verdict = decider.Refuse(key.RpcId, result);
            return true;
        }

        private void SendWaiting(IntervalKey key, KeyQueue queue)
        {
            while (queue.InFlight < MaxInFlightPerKey && queue.Waiting.TryDequeue(out var check))
            {
                if (decider.HasEnded) check.Done(decider.RefuseAsEnded(key.RpcId));
                else if (check.Rule != null && !check.HasCallersId && TryCached(check.Rule, key, out var verdict)) check.Done(verdict);
                else Send(check, queue);
            }
            if (queue.InFlight == 0) queues.Remove(key);
        }

        private void Send(PendingCheck check, KeyQueue queue)
        {
            var done = check.Done;
            var liftsBefore = lifts;
            check.Done = verdict =>
            {
                lock (gate)
                {
                    if (lifts == liftsBefore) Cache(check, verdict);
                    done(verdict);
                    queue.InFlight--;
                    SendWaiting(check.Key, queue);
                }
            };
            if (checker.TrySend(check, out var refused)) queue.InFlight++;
            else done(refused);
        }

        private void Cache(PendingCheck check, in Verdict verdict)
        {
            if (verdict.Result.Reason != Reasons.RateLimited || check.Rule is not { Understood: true }) return;
            var now = Deadline.Now;
            if (refusals.Count >= MaxCached)
            {
                var expired = refusals.Where(refusal => now >= refusal.Value.Until).ToArray();
                foreach (var refusal in expired) refusals.Remove(refusal.Key);
                if (refusals.Count >= MaxCached) return;
            }
            // The store measured the wait after the call was sent, so counting from then never refuses too long.
            var retryAt = check.SentAt + verdict.Result.RetryAfter - TimeSpan.FromMilliseconds(1);
            var until = TimeSpans.Min(retryAt, now + CacheFor);
            refusals[check.Key] = (until, now + verdict.Result.RetryAfter);
        }

        private sealed class KeyQueue
        {
            public Queue<PendingCheck> Waiting { get; } = new Queue<PendingCheck>();

            public int InFlight { get; set; }
        }
    }
}
